//===- Vectorize.cpp - Replacing loops by vector ops ----------------------===//

#include "tir/Codegen/Passes.h"

#include "Lanes.h"

#include "Codegen/Common/Blocks.h"
#include "Codegen/Common/Loops.h"
#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/Magnitude.h"
#include "VectorLoops.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tir {
#define GEN_PASS_DEF_VECTORIZEPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {

/// Emits the vector form of the ops of a loop. Each method takes the mask of
/// the lanes that run, or null for all, and is reached only if some lane does.
/// So an op that is the same in all lanes simply runs once.
class Vectorizer : Lanes {
public:
  using Lanes::Lanes;

  /// Returns the vectors that `body` yields.
  SmallVector<Value> emitBody(Block *body, Value mask) {
    for (Operation &op : body->without_terminator())
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](LoadOp load) { emitLoad(load, mask); })
          .Case([&](StoreOp store) { emitStore(store, mask); })
          .Case<AllocBufferOp, CheckOp, ForOp, IfOp, IndexOp, scf::IfOp>(
              [&](auto known) { emit(known, mask); })
          .Default([&](Operation *other) { emitElementwise(other, mask); });
    return llvm::map_to_vector(body->getTerminator()->getOperands(),
                               [&](Value value) { return getVector(value); });
  }

private:
  bool anyVaries(ValueRange values) const {
    return llvm::any_of(values, [&](Value value) { return varies(value); });
  }

  void emitInto(Block *target, Block *body, Value mask) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(target->getTerminator());
    emitBody(body, mask);
  }

  /// A select and not an `and`: a lane that is off may hold poison.
  Value intersect(Value mask, Value condition, Location loc) {
    return mask ? arith::SelectOp::create(builder, loc, mask, condition,
                                          getZeros(builder.getI1Type(), loc))
                : condition;
  }

  Value invert(Value mask, Location loc) {
    return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, mask,
                                 getZeros(builder.getI1Type(), loc));
  }

  Value isAnySet(Value mask, Location loc) {
    return vector::ReductionOp::create(builder, loc, vector::CombiningKind::OR,
                                       mask);
  }

  /// `if (flag) { first } else { second }`, where a null body yields zeros.
  ValueRange emitBranch(Value flag, Block *first, Block *second, Value mask,
                        Location loc) {
    TypeRange types = first->getTerminator()->getOperandTypes();
    auto emitSide = [&](Block *body) {
      SmallVector<Value> results =
          body ? emitBody(body, mask)
               : llvm::map_to_vector(
                     types, [&](Type type) { return getZeros(type, loc); });
      scf::YieldOp::create(builder, loc, results);
    };
    return scf::IfOp::create(
               builder, loc, flag,
               [&](OpBuilder &, Location) { emitSide(first); },
               [&](OpBuilder &, Location) { emitSide(second); })
        .getResults();
  }

  /// Runs each side for its lanes, and merges what they yield.
  SmallVector<Value> emitMasked(Value condition, Block *first, Block *second,
                                Value mask, Location loc) {
    auto emitSide = [&](Block *body, Value chosen) {
      Value active = intersect(mask, chosen, loc);
      return emitBranch(isAnySet(active, loc), body, nullptr, active, loc);
    };
    SmallVector<Value> results = emitSide(first, condition);
    if (second)
      for (auto [result, other] :
           llvm::zip_equal(results, emitSide(second, invert(condition, loc))))
        result = arith::SelectOp::create(
            builder, loc, getMaskFor(result, condition), result, other);
    return results;
  }

  void emit(scf::IfOp branch, Value mask) {
    Value flag = branch.getCondition();
    SmallVector<Value> results =
        varies(flag) ? emitMasked(getVector(flag), branch.thenBlock(),
                                  branch.elseBlock(), mask, branch.getLoc())
                     : SmallVector<Value>(emitBranch(
                           scalars.lookupOrDefault(flag), branch.thenBlock(),
                           branch.elseBlock(), mask, branch.getLoc()));
    for (auto [old, result] : llvm::zip_equal(branch.getResults(), results))
      vectors[old] = result;
  }

  void emit(IfOp branch, Value mask) {
    Location loc = branch.getLoc();
    Block *elseBody = branch.getElseBlock();
    bool isMasked = anyVaries(branch.getSymbols());
    SmallVector<Condition> uniform;
    Value chosen;
    for (const Condition &condition : branch.getConditions()) {
      if (varies(condition.expr) || (isMasked && elseBody))
        chosen = intersect(chosen, getMask(condition, loc), loc);
      else
        uniform.push_back(condition.with(getScalar(condition.expr)));
    }
    OpBuilder::InsertionGuard guard(builder);
    if (!chosen || !uniform.empty()) {
      auto copy = IfOp::create(builder, loc, uniform, elseBody != nullptr);
      if (elseBody)
        emitInto(copy.getElseBlock(), elseBody, mask);
      builder.setInsertionPointToStart(copy.getThenBlock());
    }
    if (chosen)
      emitMasked(chosen, branch.getThenBlock(), elseBody, mask, loc);
    else
      emitBody(branch.getThenBlock(), mask);
  }

  void emit(ForOp loop, Value mask) {
    auto copy = ForOp::create(builder, loop.getLoc(), loop.getLoopName(),
                              getScalar(loop.getExtent()), loop.getKind());
    scalars.map(loop.getInductionVar(), copy.getInductionVar());
    emitInto(copy.getBody(), loop.getBody(), mask);
  }

  void emit(AllocBufferOp alloc, Value) {
    SmallVector<int64_t> shape(alloc.getType().getShape());
    shape.push_back(count);
    builder.clone(*alloc, scalars)
        ->getResult(0)
        .setType(MemRefType::get(shape, alloc.getType().getElementType()));
    widened.insert(alloc);
  }

  void emit(IndexOp index, Value) {
    if (!anyVaries(index.getSymbols())) {
      builder.clone(*index, scalars);
      return;
    }
    Value result = getVector(index.getExpr(), index.getLoc());
    vectors[index] = result;
  }

  /// A scalar that holds if `flag` is false in some lane, and seldom otherwise.
  Value mayFail(Value flag, Location loc) {
    ImplicitLocOpBuilder b(loc, builder);
    if (!varies(flag))
      return arith::XOrIOp::create(b, scalars.lookupOrDefault(flag),
                                   arith::ConstantIntOp::create(b, 1, 1));
    if (auto both = flag.getDefiningOp<arith::AndIOp>()) {
      Value first = mayFail(both.getLhs(), loc);
      return arith::OrIOp::create(b, first, mayFail(both.getRhs(), loc));
    }
    if (auto either = flag.getDefiningOp<arith::OrIOp>();
        either && !varies(either.getRhs())) {
      Value first = mayFail(either.getLhs(), loc);
      return arith::AndIOp::create(b, first, mayFail(either.getRhs(), loc));
    }
    auto below = flag.getDefiningOp<arith::CmpIOp>();
    if (!below || below.getPredicate() != arith::CmpIPredicate::ult ||
        varies(below.getRhs()))
      return isAnySet(invert(getVector(flag), loc), loc);

    // A bounds check. To pack a mask of several registers would cost more.
    Value indices = getVector(below.getLhs());
    Value size = scalars.lookupOrDefault(below.getRhs());
    if (!size.getType().isIndex())
      return arith::CmpIOp::create(
          b, arith::CmpIPredicate::uge,
          vector::ReductionOp::create(b, vector::CombiningKind::MAXUI, indices),
          size);
    // AVX2 has no maximum in 64 bits. One of these is negative if out of range.
    Value last = vector::BroadcastOp::create(
        b, indices.getType(), b.createOrFold<IndexOp>(IndexExpr(size) - 1));
    Value signs = arith::OrIOp::create(b, indices,
                                       arith::SubIOp::create(b, last, indices));
    return arith::CmpIOp::create(
        b, arith::CmpIPredicate::slt,
        vector::ReductionOp::create(b, vector::CombiningKind::OR, signs),
        arith::ConstantIndexOp::create(b, 0));
  }

  /// Finds the lane to blame only once some lane has failed.
  void emit(CheckOp check, Value mask) {
    if (!anyVaries(check.getOperands())) {
      builder.clone(*check, scalars);
      return;
    }
    Location loc = check.getLoc();
    Value flag = check.getCondition();
    auto findFailed = [&] {
      return intersect(mask, invert(getVector(flag), loc), loc);
    };
    Value hasFailed =
        mask && varies(flag) ? isAnySet(findFailed(), loc) : mayFail(flag, loc);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, loc, hasFailed).thenBlock());
    Value failed = findFailed();
    auto each = ForOp::create(builder, loc, "lane", count);
    builder.setInsertionPointToStart(each.getBody());
    auto extract = [&](Value vector) -> Value {
      return vector::ExtractOp::create(builder, loc, vector,
                                       OpFoldResult(each.getInductionVar()));
    };
    SmallVector<Value> values =
        llvm::map_to_vector(check.getValues(), [&](Value value) {
          return extract(getVector(value));
        });
    CheckOp::create(builder, loc, extract(invert(failed, loc)),
                    check.getMessage(), values);
  }

  /// `a * b + c` as one op, or null. Scalar code is left alone: a chain of
  /// fused ops is slower there than a chain of adds.
  Value emitMultiplyAdd(Operation *op) {
    OpOperand *fused = findFusedProduct(op);
    if (!fused || !varies(fused->get()))
      return nullptr;
    auto product = fused->get().getDefiningOp<arith::MulFOp>();
    unsigned side = fused->getOperandNumber();
    Value factor = getVector(product.getLhs());
    Value addend = getVector(op->getOperand(1 - side));
    if (isa<arith::SubFOp>(op)) {
      Value &negated = side == 1 ? factor : addend;
      negated = arith::NegFOp::create(builder, op->getLoc(), negated);
    }
    return vector::FMAOp::create(builder, op->getLoc(), factor,
                                 getVector(product.getRhs()), addend);
  }

  /// A comparison of the lane with a bound as a mask, or null. Vectors of
  /// indices would take several registers.
  Value emitBound(Operation *op) {
    auto compare = cast<arith::CmpIOp>(op);
    auto index = compare.getLhs().getDefiningOp<IndexOp>();
    if (!index || compare.getPredicate() != arith::CmpIPredicate::sge ||
        !matchPattern(compare.getRhs(), m_Zero()))
      return nullptr;
    IndexExpr expr = index.getExpr();
    // If it may wrap, the lanes that pass need not be consecutive.
    if (getMagnitude(expr, Scale::usual()) >= kOverflow / 2)
      return nullptr;
    if (!varies(expr + IndexExpr(lane)))
      return getMask({expr}, op->getLoc());
    if (!varies(expr - IndexExpr(lane)))
      return invert(getMask({-expr - 1}, op->getLoc()), op->getLoc());
    return nullptr;
  }

  void emitElementwise(Operation *op, Value mask) {
    if (!anyVaries(op->getOperands())) {
      builder.clone(*op, scalars);
      return;
    }
    if (Value fused =
            isa<arith::CmpIOp>(op) ? emitBound(op) : emitMultiplyAdd(op)) {
      vectors[op->getResult(0)] = fused;
      return;
    }
    if (Value parts = emitComplex(op)) {
      vectors[op->getResult(0)] = parts;
      return;
    }
    SmallVector<Value> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value value) { return getVector(value); });
    if (isa<arith::SelectOp>(op))
      operands[0] = getMaskFor(operands[1], operands[0]);
    // A lane that is off must not divide by zero.
    if (mask &&
        isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op)) {
      Value ones = arith::ConstantOp::create(
          builder, op->getLoc(), builder.getOneAttr(operands[1].getType()));
      operands[1] = arith::SelectOp::create(builder, op->getLoc(), mask,
                                            operands[1], ones);
    }
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    for (auto [old, result] :
         llvm::zip_equal(op->getResults(), copy->getResults())) {
      result.setType(getType(old.getType()));
      vectors[old] = result;
    }
  }
};

} // namespace

/// LLVM rounds a vector up to a power of two, so one of three registers would
/// take four. This cuts such a loop into loops that waste less than a register.
static void cutOddWidth(ForOp loop, unsigned vectorBits) {
  if (loop.getKind() != LoopKind::Vectorized)
    return;
  int64_t lanes = countLanes(loop, vectorBits);
  int64_t rest = loop.getExtent().getOffset();
  if (rest <= lanes || llvm::isPowerOf2_64(rest))
    return;
  OpBuilder builder(loop);
  for (int64_t begin = 0, count = 0; rest > 0; begin += count, rest -= count) {
    count = rest <= lanes ? rest : int64_t(llvm::bit_floor(uint64_t(rest)));
    setRange(cast<ForOp>(builder.clone(*loop)), begin, begin + count);
  }
  loop.erase();
}

namespace {

struct Vectorize : tir::impl::VectorizePassBase<Vectorize> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Cpu> cpu = Cpu::of(module);
    if (failed(cpu))
      return signalPassFailure();
    lowerBlocks(module);
    stripMineVectorLoops(module, cpu->vectorBits);
    module.walk([&](ForOp loop) { cutOddWidth(loop, cpu->vectorBits); });
    module.walk([&](ForOp loop) {
      if (loop.getKind() != LoopKind::Vectorized)
        return;
      if (Outcome<> form = checkLoopForm(loop);
          form.isRefused() && failed(form.getRefusal().emit()))
        return signalPassFailure();
      if (int64_t count = loop.getExtent().getOffset(); count > 0)
        Vectorizer(loop, count).emitBody(loop.getBody(), nullptr);
      loop.erase();
    });
  }
};

} // namespace
