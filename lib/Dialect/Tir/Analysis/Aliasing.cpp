//===- Aliasing.cpp - Which buffers may share memory ----------------------===//

#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "tir/Dialect/Tir/Analysis/Access.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::tir;

Value tir::getRootBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>()) {
    if (view.getViewDest() != buffer)
      break;
    buffer = view.getViewSource();
  }
  return buffer;
}

bool tir::isAllocation(Value buffer) {
  return isa_and_nonnull<AllocBufferOp, memref::AllocOp, memref::AllocaOp>(
      buffer.getDefiningOp());
}

bool tir::isConstantGlobal(Value buffer) {
  auto use = buffer.getDefiningOp<memref::GetGlobalOp>();
  auto global = use ? SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
                          use, use.getNameAttr())
                    : nullptr;
  return global && global.getConstant();
}

bool tir::isPlainTemporary(Value buffer) {
  return isAllocation(buffer) &&
         llvm::all_of(buffer.getUses(), [](OpOperand &use) {
           return getBufferOperand(use.getOwner()) == &use ||
                  isa<memref::DimOp, memref::DeallocOp>(use.getOwner());
         });
}

bool tir::hasDistinctElements(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type)
    return false;
  if (type.getLayout().isIdentity())
    return true;
  Operation *op = buffer.getDefiningOp();
  auto subview = dyn_cast_if_present<memref::SubViewOp>(op);
  bool keepsElements =
      subview
          ? llvm::all_of(subview.getStaticStrides(),
                         [](int64_t step) { return step > 0; })
          : isa_and_nonnull<memref::CastOp, memref::TransposeOp,
                            memref::ExpandShapeOp, memref::CollapseShapeOp>(op);
  if (keepsElements && hasDistinctElements(op->getOperand(0)))
    return true;

  // Each stride must step over all that the smaller ones reach.
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(strides, offset)) ||
      llvm::any_of(strides, ShapedType::isDynamic))
    return false;
  SmallVector<std::pair<uint64_t, int64_t>> dims;
  for (auto [stride, size] : llvm::zip_equal(strides, type.getShape()))
    if (size != 1)
      dims.emplace_back(std::abs(stride), size);
  llvm::sort(dims);
  uint64_t reach = 0;
  for (auto [stride, size] : dims) {
    if (stride <= reach)
      return false;
    reach = llvm::SaturatingMultiplyAdd<uint64_t>(stride, size - 1, reach);
    if (ShapedType::isDynamic(size))
      reach = std::numeric_limits<uint64_t>::max();
  }
  return true;
}

/// `visited` ends recursion through calls.
static bool mayBeWritten(Value buffer, DenseSet<Value> &visited) {
  if (!visited.insert(buffer).second || getArgumentAttr(buffer, kReadOnlyAttr))
    return false;
  return llvm::any_of(buffer.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<memref::DimOp, memref::RankOp, func::ReturnOp>(user))
      return false;
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      return mayBeWritten(view.getViewDest(), visited);
    if (auto call = dyn_cast<func::CallOp>(user)) {
      auto callee = dyn_cast_if_present<func::FuncOp>(call.resolveCallable());
      return !callee || callee.isExternal() ||
             llvm::any_of(call.getResultTypes(),
                          llvm::IsaPred<BaseMemRefType>) ||
             mayBeWritten(callee.getArgument(use.getOperandNumber()), visited);
    }
    // Anything but a plain read may write, or hand the buffer on.
    return !hasEffect<MemoryEffects::Read>(user, buffer) ||
           hasEffect<MemoryEffects::Write>(user, buffer);
  });
}

bool tir::mayBeWritten(Value buffer) {
  DenseSet<Value> visited;
  return ::mayBeWritten(buffer, visited);
}

static FunctionOpInterface getFunctionOfArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return nullptr;
  return dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

bool Aliasing::mayAlias(Value first, Value second) {
  if (!first || !second) {
    Value known = first ? first : second;
    return !known || !isPlainTemporary(known);
  }
  first = getRootBuffer(first);
  second = getRootBuffer(second);
  if (first == second)
    return true;

  auto isKnown = [](Value root) {
    return isAllocation(root) || getFunctionOfArgument(root) ||
           root.getDefiningOp<memref::GetGlobalOp>();
  };
  if (!isKnown(first) || !isKnown(second))
    return !isPlainTemporary(first) && !isPlainTemporary(second);
  if (isAllocation(first) || isAllocation(second))
    return false;
  for (Value root : {first, second})
    if (FunctionOpInterface function = getFunctionOfArgument(root))
      return !hasDistinctArguments(function);
  return first.getDefiningOp<memref::GetGlobalOp>().getName() ==
         second.getDefiningOp<memref::GetGlobalOp>().getName();
}

bool Aliasing::keepsArgumentsDistinct(Operation *user,
                                      FunctionOpInterface callee) {
  auto call = dyn_cast<func::CallOp>(user);
  if (!call || callee.isExternal())
    return false;
  SmallVector<std::pair<Value, bool>> buffers;
  for (auto [operand, argument] :
       llvm::zip_equal(call.getOperands(), callee.getArguments())) {
    if (!isa<BaseMemRefType>(operand.getType()))
      continue;
    // The callee may also reach a global by its name.
    Value root = getRootBuffer(operand);
    FunctionOpInterface caller = getFunctionOfArgument(root);
    bool isWritten = mayBeWritten(argument);
    if (!isAllocation(root) && !(caller && hasDistinctArguments(caller)) &&
        (isWritten || !isConstantGlobal(root)))
      return false;
    for (auto [other, isOtherWritten] : buffers)
      if (other == root && (isWritten || isOtherWritten))
        return false;
    buffers.emplace_back(root, isWritten);
  }
  return true;
}

bool Aliasing::hasDistinctArguments(FunctionOpInterface function) {
  // False while it is being worked out, which settles recursion.
  if (auto [known, isNew] = distinct.try_emplace(function, false); !isNew)
    return known->second;
  Operation *module = SymbolTable::getNearestSymbolTable(function);
  if (!module)
    return distinct[function] = true;
  std::unique_ptr<SymbolUserMap> &map = users[module];
  if (!map)
    map = std::make_unique<SymbolUserMap>(symbolTables, module);
  bool result = llvm::all_of(map->getUsers(function), [&](Operation *user) {
    return keepsArgumentsDistinct(user, function);
  });
  return distinct[function] = result;
}
