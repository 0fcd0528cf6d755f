//===- Destinations.cpp - Computing a result where it is to go ------------===//

#include "Destinations.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

using namespace mlir;
using namespace mlir::tir;

Destinations::Destinations(Operation *root) {
  root->walk([&](bufferization::MaterializeInDestinationOp op) {
    auto argument = dyn_cast<BlockArgument>(op.getDest());
    if (op.getRestrict() && argument && argument.getOwner()->isEntryBlock() &&
        argument.getOwner() == op->getBlock() &&
        llvm::all_of(argument.getUsers(), [&](Operation *user) {
          return user == op || isa<memref::DimOp>(user);
        }))
      arguments.insert(argument);
  });
}

void Destinations::takeCopies(func::FuncOp function) {
  Block &body = function.front();
  for (auto copy : llvm::to_vector(body.getOps<memref::CopyOp>())) {
    Value from = copy.getSource(), to = copy.getTarget();
    // A later use, or a view, might write it again.
    auto isDone = [&](Operation *user) {
      return user == copy || isa<memref::DimOp>(user) ||
             (body.findAncestorOpInBlock(*user)->isBeforeInBlock(copy) &&
              !isa<ViewLikeOpInterface>(user));
    };
    if (arguments.contains(to) && from.getType() == to.getType() &&
        from.getDefiningOp<AllocBufferOp>() &&
        llvm::all_of(from.getUsers(), isDone) &&
        !llvm::is_contained(llvm::make_first_range(copies), from)) {
      copies.emplace_back(from, to);
      copy.erase();
    }
  }
}

void Destinations::forward() {
  for (auto [temporary, argument] : std::exchange(copies, {})) {
    temporary.replaceAllUsesWith(argument);
    temporary.getDefiningOp()->erase();
  }
}
