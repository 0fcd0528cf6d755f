//===- PlanWorkspace.cpp - The temporaries of a call, in one buffer -------===//

#include "tir/Codegen/Passes.h"

#include "Buffers.h"
#include "Marks.h"
#include "tir/Conversion/EntryPoint.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

namespace mlir::tir {
#define GEN_PASS_DEF_PLANWORKSPACEPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Larger buffers stay on the heap, so that no offset overflows.
static constexpr int64_t kMaxElements = int64_t(1) << 36;

/// What frees `alloc`, if it can be planned; or null.
static memref::DeallocOp findEnd(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  auto ends = llvm::filter_to_vector(alloc->getUsers(),
                                     llvm::IsaPred<memref::DeallocOp>);
  if (!type.hasStaticShape() || !isEntryPointType(type) ||
      type.getNumElements() > kMaxElements || ends.size() != 1 ||
      ends[0]->getBlock() != alloc->getBlock())
    return nullptr;
  return cast<memref::DeallocOp>(ends[0]);
}

static Value appendArgument(func::FuncOp function, Type type) {
  (void)function.insertArgument(function.getNumArguments(), type, {},
                                function.getLoc());
  return function.getArguments().back();
}

/// Has `calls`, which are all that `kernel` has, make its temporaries.
static void leaveToCallers(func::FuncOp kernel, ArrayRef<Operation *> calls) {
  for (auto alloc : llvm::to_vector(kernel.front().getOps<memref::AllocOp>())) {
    memref::DeallocOp end = findEnd(alloc);
    if (!end)
      continue;
    for (Operation *call : calls) {
      OpBuilder builder(call);
      Value buffer = builder.clone(*alloc)->getResult(0);
      cast<func::CallOp>(call).getOperandsMutable().append(buffer);
      builder.setInsertionPointAfter(call);
      memref::DeallocOp::create(builder, end.getLoc(), buffer);
    }
    end.erase();
    alloc.replaceAllUsesWith(appendArgument(kernel, alloc.getType()));
    alloc.erase();
  }
}

/// Puts each temporary of `body` in the first gap that holds it. Returns the
/// bytes that they take of `workspace`.
static int64_t place(Block &body, Value workspace) {
  // Where each live buffer begins and ends.
  std::map<int64_t, int64_t> live;
  DenseMap<Operation *, int64_t> freed;
  int64_t total = 0;
  for (Operation &op : llvm::make_early_inc_range(body)) {
    if (auto found = freed.find(&op); found != freed.end()) {
      live.erase(found->second);
      freed.erase(found);
      op.erase();
      continue;
    }
    auto alloc = dyn_cast<memref::AllocOp>(op);
    memref::DeallocOp end = alloc ? findEnd(alloc) : nullptr;
    if (!end)
      continue;
    MemRefType type = alloc.getType();
    auto bytes = static_cast<int64_t>(
        llvm::alignTo(std::max<int64_t>(type.getNumElements(), 1) *
                          *getStorageBytes(type.getElementType()),
                      kWorkspaceAlignment));
    int64_t offset = 0;
    for (auto [begin, stop] : live) {
      if (begin - offset >= bytes)
        break;
      offset = stop;
    }
    live[offset] = offset + bytes;
    freed[end] = offset;
    total = std::max(total, offset + bytes);
    IRRewriter rewriter(alloc);
    rewriter.replaceOpWithNewOp<memref::ViewOp>(
        alloc, type, workspace,
        arith::ConstantIndexOp::create(rewriter, alloc.getLoc(), offset),
        ValueRange());
  }
  return total;
}

namespace {
struct PlanWorkspace : tir::impl::PlanWorkspacePassBase<PlanWorkspace> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Builder builder(module);
    SymbolTableCollection symbols;
    SymbolUserMap users(symbols, module);
    auto type = MemRefType::get({ShapedType::kDynamic}, builder.getI8Type());
    int64_t bytes = 0;
    for (auto entry : module.getOps<func::FuncOp>()) {
      if (!entry->hasAttr(kEntryPointMark) || entry.isExternal())
        continue;
      Value workspace = appendArgument(entry, type);
      for (auto call : entry.getOps<func::CallOp>()) {
        auto function = dyn_cast<func::FuncOp>(call.resolveCallable());
        if (!function || function.isExternal() ||
            users.getUsers(function).size() != 1)
          continue;
        for (auto kernel : module.getOps<func::FuncOp>())
          if (kernel.isPrivate() && !kernel.isExternal() &&
              llvm::all_of(users.getUsers(kernel), [&](Operation *user) {
                return user->getBlock() == &function.front() &&
                       isKernelCall(user);
              }))
            leaveToCallers(kernel, users.getUsers(kernel));
        call.getOperandsMutable().append(workspace);
        bytes = std::max(
            bytes, place(function.front(), appendArgument(function, type)));
      }
    }
    module->setAttr(kWorkspaceAttr, builder.getI64IntegerAttr(bytes));
  }
};
} // namespace
