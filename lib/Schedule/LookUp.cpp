//===- LookUp.cpp - get_block, get_loop and get_loops ---------------------===//

#include "tir/Schedule/Primitives.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

static StringRef getName(Operation *op) {
  if (auto block = dyn_cast<BlockOp>(op))
    return block.getBlockName();
  return cast<ForOp>(op).getLoopName();
}

static std::optional<StringRef> getFunctionName(Operation *op) {
  if (auto function = op->getParentOfType<FunctionOpInterface>())
    return function.getName();
  return std::nullopt;
}

static std::string listNames(const SetVector<StringRef> &names) {
  constexpr size_t kMostShown = 50;
  if (names.empty())
    return "there are none";
  std::string text = "there are: ";
  for (auto [i, name] :
       llvm::enumerate(names.getArrayRef().take_front(kMostShown)))
    text += (Twine(i ? ", \"" : "\"") + name + "\"").str();
  return names.size() > kMostShown ? text + ", ..." : text;
}

template <typename OpTy>
static Outcome<OpTy> find(Operation *root, const Query &query, StringRef noun) {
  SmallVector<OpTy> matches;
  SetVector<StringRef> names, functions;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      functions.insert(function.getName());
    if (!isa<OpTy>(op) ||
        (query.function && query.function != getFunctionName(op)))
      return;
    names.insert(getName(op));
    if (getName(op) == query.name)
      matches.push_back(cast<OpTy>(op));
  });

  if (query.function && !functions.contains(*query.function))
    return Refusal(root->getLoc())
           << "no function is named \"" << *query.function << "\"; "
           << listNames(functions);
  if (matches.empty())
    return Refusal(root->getLoc()) << "no " << noun << " is named \""
                                   << query.name << "\"; " << listNames(names);
  if (query.nth ? *query.nth < matches.size() : matches.size() == 1)
    return matches[query.nth.value_or(0)];
  return Refusal(matches.front().getLoc())
         << "the name \"" << query.name << "\" fits " << matches.size() << ' '
         << noun << "(s); choose one by its function, or by nth from 0 to "
         << matches.size() - 1;
}

Outcome<BlockOp> tir::getBlock(Operation *root, const Query &query) {
  return find<BlockOp>(root, query, "block");
}

Outcome<ForOp> tir::getLoop(Operation *root, const Query &query) {
  return find<ForOp>(root, query, "loop");
}

Query tir::getQuery(Operation *root, Operation *op) {
  Query query = {getName(op)};
  SmallVector<Operation *> matches;
  root->walk<WalkOrder::PreOrder>([&](Operation *other) {
    if (other->getName() == op->getName() && getName(other) == query.name)
      matches.push_back(other);
  });
  std::optional<StringRef> function = getFunctionName(op);
  auto isElsewhere = [&](Operation *other) {
    return getFunctionName(other) != function;
  };
  if (function && llvm::any_of(matches, isElsewhere)) {
    query.function = function;
    llvm::erase_if(matches, isElsewhere);
  }
  if (matches.size() > 1)
    query.nth = llvm::find(matches, op) - matches.begin();
  return query;
}

Loops tir::getLoops(BlockOp block) {
  Loops loops;
  for (Operation *op = block->getParentOp(); op && !isa<BlockOp>(op);
       op = op->getParentOp())
    if (auto loop = dyn_cast<ForOp>(op))
      loops.insert(loops.begin(), loop);
  return loops;
}
