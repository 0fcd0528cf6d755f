//===- DefineValues.cpp - One answer where LLVM has none ------------------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/Common/Marks.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tir {
#define GEN_PASS_DEF_DEFINEVALUESPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static Value createInteger(ImplicitLocOpBuilder &b, Type type, int64_t value) {
  TypedAttr number = b.getIntegerAttr(getElementTypeOrSelf(type), value);
  if (auto vector = dyn_cast<VectorType>(type))
    number = SplatElementsAttr::get(vector, number);
  return LLVM::ConstantOp::create(b, type, number);
}

/// Has the users of `op` take `other` where `flag` holds.
static void overrule(ImplicitLocOpBuilder &b, Operation *op, Value flag,
                     Value other) {
  b.setInsertionPointAfter(op);
  auto choice = LLVM::SelectOp::create(b, flag, other, op->getResult(0));
  op->getResult(0).replaceAllUsesExcept(choice, choice);
}

static void defineShift(Operation *op) {
  Value amount = op->getOperand(1);
  Type type = amount.getType();
  unsigned width = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  if (APInt known;
      matchPattern(amount, m_ConstantInt(&known)) && known.ult(width))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value most = createInteger(b, type, width - 1);
  if (isa<LLVM::AShrOp>(op))
    op->setOperand(1, LLVM::UMinOp::create(b, amount, most));
  else
    overrule(b, op,
             LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ugt, amount, most),
             createInteger(b, type, 0));
}

/// The least integer over -1 traps on x86.
static void defineDivision(Operation *op) {
  Value divisor = op->getOperand(1);
  Type type = divisor.getType();
  if (APInt known;
      matchPattern(divisor, m_ConstantInt(&known)) && !known.isAllOnes())
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value negates = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, divisor,
                                       createInteger(b, type, -1));
  op->setOperand(1, LLVM::SelectOp::create(b, negates,
                                           createInteger(b, type, 1), divisor));
  if (isa<LLVM::SDivOp>(op))
    overrule(
        b, op, negates,
        LLVM::SubOp::create(b, createInteger(b, type, 0), op->getOperand(0)));
}

/// To LLVM, an i1 in memory is a byte that is 0 or 1, and nothing else.
static void loadByte(LLVM::LoadOp load) {
  ImplicitLocOpBuilder b(load.getLoc(), load->getNextNode());
  Value byte = load.getResult();
  byte.setType(b.getI8Type());
  auto flag = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, byte,
                                   createInteger(b, b.getI8Type(), 0));
  byte.replaceAllUsesExcept(flag, flag);
}

static void storeByte(LLVM::StoreOp store) {
  ImplicitLocOpBuilder b(store.getLoc(), store);
  store.getValueMutable().set(
      LLVM::ZExtOp::create(b, b.getI8Type(), store.getValue()));
}

static void defineValue(Operation *op) {
  auto load = dyn_cast<LLVM::LoadOp>(op);
  auto store = dyn_cast<LLVM::StoreOp>(op);
  if (isa<LLVM::ShlOp, LLVM::AShrOp, LLVM::LShrOp>(op))
    defineShift(op);
  else if (isa<LLVM::SDivOp, LLVM::SRemOp>(op))
    defineDivision(op);
  else if (load && load.getType().isInteger(1))
    loadByte(load);
  else if (store && store.getValue().getType().isInteger(1))
    storeByte(store);
}

/// Upstream says of each address that no term of it is negative.
static void allowNegativeTerms(Operation *op) {
  if (auto address = dyn_cast<LLVM::GEPOp>(op))
    address.setNoWrapFlags(
        bitEnumClear(address.getNoWrapFlags(), LLVM::GEPNoWrapFlags::nuw));
  else if (isa<LLVM::AddOp, LLVM::MulOp>(op))
    cast<LLVM::IntegerOverflowFlagsInterface>(op).setOverflowFlags(
        LLVM::IntegerOverflowFlags::none);
}

namespace {
struct DefineValues : tir::impl::DefineValuesPassBase<DefineValues> {
  void runOnOperation() override {
    getOperation().walk(
        [](LLVM::LLVMFuncOp function) { function.walk(defineValue); });
    if (getOperation()->removeAttr(kStridedArgumentsMark))
      getOperation().walk(allowNegativeTerms);
  }
};
} // namespace
