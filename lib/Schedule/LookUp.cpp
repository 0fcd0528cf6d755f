//===- LookUp.cpp - Finding blocks and loops ------------------------------===//

#include "tir/Schedule/Primitives.h"

#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

static StringRef getName(Operation *op) {
  if (auto block = dyn_cast<BlockOp>(op))
    return block.getBlockName();
  auto loop = dyn_cast<ForOp>(op);
  return loop ? loop.getLoopName() : "root";
}

static bool fits(Operation *op, StringRef name) {
  return name.empty() || getName(op) == name;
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

/// The ops that have the query's name and function.
template <typename OpTy>
static SmallVector<OpTy> findAll(Operation *root, const Query &query) {
  SmallVector<OpTy> matches;
  root->walk<WalkOrder::PreOrder>([&](OpTy op) {
    if (fits(op, query.name) &&
        (!query.function || query.function == getFunctionName(op)))
      matches.push_back(op);
  });
  return matches;
}

template <typename OpTy>
static Refusal explainMiss(Operation *root, const Query &query,
                           StringRef noun) {
  SetVector<StringRef> names, functions;
  root->walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
    functions.insert(function.getName());
  });
  if (query.function && !functions.contains(*query.function))
    return Refusal(root->getLoc())
           << "no function is named \"" << *query.function << "\"; "
           << listNames(functions);
  for (OpTy op : findAll<OpTy>(root, {"", query.function}))
    names.insert(getName(op));
  return Refusal(root->getLoc()) << "no " << noun << " is named \""
                                 << query.name << "\"; " << listNames(names);
}

template <typename OpTy>
static Outcome<OpTy> find(Operation *root, const Query &query, StringRef noun) {
  SmallVector<OpTy> matches = findAll<OpTy>(root, query);
  if (matches.empty())
    return explainMiss<OpTy>(root, query, noun);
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

Outcome<Operation *> tir::getBlockOrRoot(Operation *root, const Query &query) {
  Outcome<BlockOp> block = getBlock(root, query);
  if (!block.isRefused())
    return block->getOperation();
  if (query.name != "root")
    return block.getRefusal();
  SmallVector<Operation *> functions;
  root->walk([&](func::FuncOp function) {
    if (!function.isExternal() &&
        query.function.value_or(function.getName()) == function.getName())
      functions.push_back(function);
  });
  if (functions.size() == 1)
    return functions.front();
  return Refusal(root->getLoc())
         << "the name \"root\" fits " << functions.size()
         << " functions; choose one by its name";
}

Outcome<ForOp> tir::getLoop(Operation *root, const Query &query) {
  return find<ForOp>(root, query, "loop");
}

Query tir::getQuery(Operation *root, Operation *op) {
  Query query = {getName(op)};
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return {query.name, function.getName()};
  SmallVector<Operation *> matches;
  root->walk<WalkOrder::PreOrder>([&](Operation *other) {
    if (other->getName() == op->getName() && fits(other, query.name))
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

Blocks tir::getChildBlocks(Operation *op) {
  Blocks blocks;
  op->walk<WalkOrder::PreOrder>([&](BlockOp block) {
    if (block == op)
      return WalkResult::advance();
    blocks.push_back(block);
    return WalkResult::skip();
  });
  return blocks;
}

/// Whether `writer` writes a buffer that `user` reads or writes.
static bool feeds(BlockOp writer, BlockOp user) {
  Accesses uses = collectAccesses(user);
  return llvm::any_of(getBuffers(writer, /*isWrite=*/true), [&](Value buffer) {
    return llvm::any_of(
        uses, [&](const Access &use) { return use.buffer == buffer; });
  });
}

static Blocks getSiblings(BlockOp block) {
  Operation *parent = block->getParentOfType<BlockOp>();
  return getChildBlocks(
      parent ? parent
             : block->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
}

Blocks tir::getProducers(BlockOp block) {
  return llvm::filter_to_vector(getSiblings(block), [&](BlockOp other) {
    return standsBefore(other, block) && feeds(other, block);
  });
}

Blocks tir::getConsumers(BlockOp block) {
  return llvm::filter_to_vector(getSiblings(block), [&](BlockOp other) {
    return standsBefore(block, other) && feeds(block, other);
  });
}

Blocks tir::getOutputBlocks(Operation *op) {
  return llvm::filter_to_vector(getChildBlocks(op), [&](BlockOp block) {
    return llvm::any_of(getBuffers(block, /*isWrite=*/true), [&](Value buffer) {
      Operation *source = getRootBuffer(buffer).getDefiningOp<AllocBufferOp>();
      return !source || !op->isAncestor(source);
    });
  });
}

Loops tir::getLoops(BlockOp block) {
  Loops loops;
  for (Operation *op = block->getParentOp(); op && !isa<BlockOp>(op);
       op = op->getParentOp())
    if (auto loop = dyn_cast<ForOp>(op))
      loops.insert(loops.begin(), loop);
  return loops;
}
