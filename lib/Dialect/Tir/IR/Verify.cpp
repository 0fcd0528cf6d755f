//===- Verify.cpp - The structural rules of the ops -----------------------===//
//
// What needs analysis, such as loop kinds and bounds, is left to --tir-verify.
//
//===----------------------------------------------------------------------===//

#include "tir/Dialect/Tir/IR/Limits.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

/// Does not recurse, and stops early: `expr` may be of any size.
static LogicalResult verifyExpr(Operation *op, AffineExpr expr) {
  // An affine expression spells out the sums and coefficients as nodes.
  unsigned nodesLeft = 8 * limits::kExprSize;
  SmallVector<AffineExpr> pending = {expr};
  while (!pending.empty()) {
    if (nodesLeft-- == 0)
      return op->emitOpError() << "has an index expression of more than "
                               << limits::kExprSize << " parts";
    auto binary = dyn_cast<AffineBinaryOpExpr>(pending.pop_back_val());
    if (!binary)
      continue;
    auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
    if (divisor && divisor.getValue() < 1 &&
        binary.getKind() != AffineExprKind::Add &&
        binary.getKind() != AffineExprKind::Mul)
      return op->emitOpError() << "divides by " << divisor.getValue()
                               << "; a constant divisor must be positive";
    pending.append({binary.getLHS(), binary.getRHS()});
  }
  return success();
}

LogicalResult tir::detail::verifyIndexedOp(Operation *op) {
  auto indexed = cast<IndexedOpInterface>(op);
  AffineMap map = indexed.getMap();
  if (map.getNumDims() != 0 ||
      map.getNumSymbols() != indexed.getSymbols().size())
    return op->emitOpError(
        "needs a map with no dimensions and one symbol per index operand");
  for (AffineExpr expr : map.getResults())
    if (failed(verifyExpr(op, expr)))
      return failure();
  for (const IndexExpr &expr : indexed.getExprs())
    if (!expr.isValid())
      return op->emitOpError("has an index expression that overflows 64 bits");
  return success();
}

bool tir::isThreadName(StringRef name) {
  auto [family, axis] = name.split('.');
  return llvm::is_contained({"blockIdx", "threadIdx", "vthread"}, family) &&
         llvm::is_contained({"x", "y", "z"}, axis);
}

static LogicalResult verifyExprCount(IndexedOpInterface op, size_t expected) {
  if (op.getMap().getNumResults() == expected)
    return success();
  return op.emitOpError() << "needs " << expected
                          << " index expression(s), but has "
                          << op.getMap().getNumResults();
}

static LogicalResult verifyBody(Operation *op, unsigned numArguments) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != numArguments ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>))
    return op->emitOpError()
           << "needs a body with " << numArguments << " index argument(s)";
  unsigned depth = 0;
  for (Operation *parent = op; parent; parent = parent->getParentOp())
    if (++depth > limits::kRegionDepth)
      return op->emitOpError() << "is nested deeper than the limit of "
                               << limits::kRegionDepth << " regions";
  return success();
}

LogicalResult ForOp::verify() {
  if (getThread().has_value() != (getKind() == LoopKind::Bound))
    return emitOpError("needs a thread exactly if it is bound");
  if (getThread() && !isThreadName(*getThread()))
    return emitOpError() << "is bound to " << getThreadAttr()
                         << "; expected blockIdx, threadIdx or vthread, with "
                            ".x, .y or .z";
  return success(succeeded(verifyExprCount(*this, 1)) &&
                 succeeded(verifyBody(*this, 1)));
}

/// Bytecode can put any byte into an array of booleans.
static LogicalResult verifyFlags(Operation *op, DenseBoolArrayAttr flags) {
  ArrayRef<char> bytes = flags.getRawData();
  if (flags.getSize() == static_cast<int64_t>(bytes.size()) &&
      llvm::all_of(bytes, [](char byte) { return byte == 0 || byte == 1; }))
    return success();
  return op->emitOpError("has a flag that is neither true nor false");
}

LogicalResult BlockOp::verify() {
  if (failed(verifyFlags(*this, getReducesAttr())) ||
      failed(verifyFlags(*this, getEqualitiesAttr())))
    return failure();
  size_t count = getReduces().size();
  if (getIteratorNames().size() != count)
    return emitOpError("needs one name per iterator");
  if (failed(verifyExprCount(*this, 2 * count + getEqualities().size())) ||
      failed(verifyBody(*this, count)))
    return failure();
  if (llvm::hasNItemsOrMore(getBody()->getOps<InitOp>(), 2))
    return emitOpError("has more than one tir.init");
  return success();
}

LogicalResult IfOp::verify() {
  return success(succeeded(verifyFlags(*this, getEqualitiesAttr())) &&
                 succeeded(verifyExprCount(*this, getEqualities().size())) &&
                 succeeded(verifyBody(*this, 0)));
}

LogicalResult IndexOp::verify() { return verifyExprCount(*this, 1); }

static LogicalResult verifySubscripts(IndexedOpInterface op, MemRefType type) {
  if (op.getMap().getNumResults() == type.getRank())
    return success();
  return op.emitOpError() << "has " << op.getMap().getNumResults()
                          << " subscript(s) for a buffer of rank "
                          << type.getRank();
}

LogicalResult LoadOp::verify() {
  return verifySubscripts(*this, getBuffer().getType());
}

LogicalResult StoreOp::verify() {
  return verifySubscripts(*this, getBuffer().getType());
}

/// A use through which `alloc`'s buffer would outlive its block, or be freed.
static Operation *findEscape(AllocBufferOp alloc) {
  SetVector<Value> aliases;
  aliases.insert(alloc.getBuffer());
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (Operation *user : aliases[next].getUsers()) {
      Operation *local = alloc->getBlock()->findAncestorOpInBlock(*user);
      if (!local || local->hasTrait<OpTrait::IsTerminator>() ||
          isa<memref::DeallocOp, memref::ReallocOp>(user))
        return user;
      // What yields or selects a buffer may hand on this one.
      Operation *source =
          user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user;
      if (source != user || isMemoryEffectFree(user))
        for (Value result : source->getResults())
          if (isa<BaseMemRefType>(result.getType()))
            aliases.insert(result);
    }
  }
  return nullptr;
}

LogicalResult AllocBufferOp::verify() {
  MemRefType type = getType();
  if (!type.getLayout().isIdentity() || type.getMemorySpace())
    return emitOpError("needs a type without a layout or a memory space");
  if (getDynamicSizes().size() != type.getNumDynamicDims())
    return emitOpError() << "needs " << type.getNumDynamicDims()
                         << " dynamic size(s), but has "
                         << getDynamicSizes().size();
  int64_t bytes = getStorageBytes(type.getElementType()).value_or(1);
  for (int64_t size : type.getShape())
    if (size > 0 && llvm::MulOverflow(bytes, size, bytes))
      return emitOpError() << "is too large to allocate: the size of " << type
                           << " overflows 64 bits";
  if (Operation *escape = findEscape(*this)) {
    InFlightDiagnostic error =
        emitOpError("cannot be freed or leave its block; use memref.alloc");
    error.attachNote(escape->getLoc()) << "it is used here";
    return error;
  }
  return success();
}

LogicalResult CheckOp::verify() {
  if (llvm::any_of(getValues().getTypes(), llvm::IsaPred<ComplexType>))
    return emitOpError("cannot show a complex number; show its two parts");
  size_t holes = getMessagePieces().size() - 1;
  if (holes == getValues().size())
    return success();
  return emitOpError() << "has " << getValues().size()
                       << " value(s) for a message that shows " << holes;
}
