//===- Overlaps.cpp - Whether arguments share memory ----------------------===//

#include "Overlaps.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Strides.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "tir/Codegen/Passes.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tir {
#define GEN_PASS_DEF_GUARDOVERLAPSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static IndexExpr countElements(OpBuilder &builder, Value buffer) {
  IndexExpr count = 1;
  if (isa<MemRefType>(buffer.getType())) {
    for (const IndexExpr &extent : getShape(buffer))
      count = count * extent;
    return count;
  }
  ImplicitLocOpBuilder b(buffer.getLoc(), builder);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value one = arith::ConstantIndexOp::create(b, 1);
  auto loop =
      scf::ForOp::create(b, zero, memref::RankOp::create(b, buffer), one, one);
  b.setInsertionPointToStart(loop.getBody());
  Value size = memref::DimOp::create(b, buffer, loop.getInductionVar());
  scf::YieldOp::create(
      b, Value(arith::MulIOp::create(b, loop.getRegionIterArg(0), size)));
  return IndexExpr(loop.getResult(0));
}

/// The first element that `buffer` reaches from its base, and the one past the
/// last.
static std::pair<IndexExpr, IndexExpr> getReach(Value buffer,
                                                Operation *point) {
  ImplicitLocOpBuilder b(buffer.getLoc(), point);
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || type.getLayout().isIdentity() || !type.isStrided())
    return {0, countElements(b, buffer)};
  auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
  IndexExpr first(parts.getOffset()), end = first + 1;
  Value least = toValue(1, point);
  for (auto [size, stride] :
       llvm::zip_equal(parts.getSizes(), parts.getStrides())) {
    Value span = toValue((IndexExpr(size) - 1) * IndexExpr(stride), point);
    first =
        first + IndexExpr(arith::MinSIOp::create(b, span, toValue(0, point)));
    end = end + IndexExpr(arith::MaxSIOp::create(b, span, toValue(0, point)));
    least = arith::MinUIOp::create(b, least, size);
  }
  // An empty buffer reaches nothing.
  Value length = arith::MulIOp::create(b, toValue(end - first, point), least);
  return {first, first + IndexExpr(length)};
}

namespace {
/// Where an argument is in memory.
struct ArgumentBytes {
  IndexExpr begin, end;
  BlockArgument argument;
  bool isWritten;
  Value buffer;
};

/// A dimension of a buffer: the bytes from one element to the next, which are
/// not negative, and those from the first to the last.
struct Stretch {
  Value step, reach;
};
} // namespace

static constexpr StringLiteral kOverlap =
    " overlap, and the function writes one of them";

static bool hasStridedLayout(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  return type && !type.getLayout().isIdentity() && type.isStrided();
}

static Value getElementBytes(ImplicitLocOpBuilder &b, Value buffer) {
  return arith::ConstantIndexOp::create(
      b, getStorageBytes(getElementTypeOrSelf(buffer)).value_or(1));
}

static SmallVector<Stretch> getStretches(ImplicitLocOpBuilder &b,
                                         Value buffer) {
  auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value one = arith::ConstantIndexOp::create(b, 1);
  SmallVector<Stretch> stretches;
  for (auto [size, stride] :
       llvm::zip_equal(parts.getSizes(), parts.getStrides())) {
    Value length = arith::MaxSIOp::create(
        b, stride, arith::SubIOp::create(b, zero, stride));
    Value step = arith::MulIOp::create(b, length, getElementBytes(b, buffer));
    stretches.push_back(
        {step,
         arith::MulIOp::create(b, step, arith::SubIOp::create(b, size, one))});
  }
  return stretches;
}

/// Whether each stride of `buffer` steps over all that the smaller ones reach.
static Value createIsApartFromItself(ImplicitLocOpBuilder &b, Value buffer) {
  using Relation = arith::CmpIPredicate;
  SmallVector<Stretch> stretches = getStretches(b, buffer);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value one = arith::ConstantIndexOp::create(b, 1);
  Value isApart = arith::ConstantIntOp::create(b, 1, 1);
  for (auto [dim, own] : llvm::enumerate(stretches)) {
    Value below = zero;
    for (const Stretch &other : stretches) {
      if (&other == &own)
        continue;
      Value isBelow = arith::CmpIOp::create(
          b, &other < &own ? Relation::ule : Relation::ult, other.step,
          own.step);
      below = arith::AddIOp::create(
          b, below, arith::SelectOp::create(b, isBelow, other.reach, zero));
    }
    Value isSingle = arith::CmpIOp::create(
        b, Relation::eq, memref::DimOp::create(b, buffer, int64_t(dim)), one);
    Value stepsOver = arith::CmpIOp::create(b, Relation::ugt, own.step, below);
    isApart = arith::AndIOp::create(
        b, isApart, arith::OrIOp::create(b, isSingle, stepsOver));
  }
  return isApart;
}

/// Whether two buffers take turns in memory, as the left and the right half of
/// a matrix do: modulo one of their strides, each keeps to a range of its own.
static Value createAreInterleaved(ImplicitLocOpBuilder &b,
                                  const ArgumentBytes &first,
                                  const ArgumentBytes &second) {
  using Relation = arith::CmpIPredicate;
  Operation *point = &*b.getInsertionPoint();
  SmallVector<Stretch> firsts = getStretches(b, first.buffer);
  SmallVector<Stretch> seconds = getStretches(b, second.buffer);
  Value zero = toValue(0, point), any = arith::ConstantIntOp::create(b, 0, 1);
  for (const Stretch &candidate : llvm::concat<Stretch>(firsts, seconds)) {
    Value period = arith::MaxUIOp::create(b, candidate.step, toValue(1, point));
    auto wrap = [&](Value bytes) {
      return arith::RemUIOp::create(b, bytes, period);
    };
    auto getWidth = [&](Value buffer, ArrayRef<Stretch> stretches) {
      Value width = getElementBytes(b, buffer);
      for (auto [step, reach] : stretches) {
        Value repeats =
            arith::CmpIOp::create(b, Relation::eq, wrap(step), zero);
        width = arith::AddIOp::create(
            b, width, arith::SelectOp::create(b, repeats, zero, reach));
      }
      return width;
    };
    Value ahead =
        arith::AddIOp::create(b, wrap(toValue(second.begin, point)), period);
    Value gap = wrap(
        arith::SubIOp::create(b, ahead, wrap(toValue(first.begin, point))));
    Value startsAfter = arith::CmpIOp::create(b, Relation::uge, gap,
                                              getWidth(first.buffer, firsts));
    Value end = arith::AddIOp::create(b, gap, getWidth(second.buffer, seconds));
    Value endsBefore = arith::CmpIOp::create(b, Relation::ule, end, period);
    any = arith::OrIOp::create(
        b, any, arith::AndIOp::create(b, startsAfter, endsBefore));
  }
  return any;
}

static Value createAreApart(ImplicitLocOpBuilder &b, Value firstBegin,
                            Value firstEnd, Value secondBegin,
                            Value secondEnd) {
  Value begin = arith::MaxUIOp::create(b, firstBegin, secondBegin);
  Value end = arith::MinUIOp::create(b, firstEnd, secondEnd);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::uge, begin, end);
}

static Value createAreApart(const ArgumentBytes &first,
                            const ArgumentBytes &second, Operation *point) {
  ImplicitLocOpBuilder b(point->getLoc(), point);
  Value areApart =
      createAreApart(b, toValue(first.begin, point), toValue(first.end, point),
                     toValue(second.begin, point), toValue(second.end, point));
  auto hasStrides = [](Value buffer) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    return type && type.isStrided();
  };
  if ((!hasStridedLayout(first.buffer) && !hasStridedLayout(second.buffer)) ||
      !hasStrides(first.buffer) || !hasStrides(second.buffer))
    return areApart;
  // Its divisions would take longer than all the rest of a call.
  auto branch = scf::IfOp::create(b, b.getI1Type(), areApart,
                                  /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, areApart);
  b.setInsertionPointToStart(branch.elseBlock());
  auto yield = scf::YieldOp::create(b, areApart);
  b.setInsertionPoint(yield);
  yield.setOperand(0, createAreInterleaved(b, first, second));
  return branch.getResult(0);
}

static void testEachPair(ArrayRef<ArgumentBytes> buffers, Operation *point,
                         OverlapUser use) {
  for (auto [index, first] : llvm::enumerate(buffers))
    for (const ArgumentBytes &second : buffers.drop_front(index + 1))
      if (first.isWritten || second.isWritten)
        use(createAreApart(first, second, point),
            "arguments " +
                CheckOp::escape(getBufferName(first.argument) + " and " +
                                getBufferName(second.argument)) +
                kOverlap,
            {});
}

/// Whether `buffer` is an argument that a function writes, and whose elements
/// it takes to be distinct though its type does not show that.
static bool needsTestOfStrides(Value buffer) {
  return hasStridedLayout(buffer) &&
         !showsDistinctElements(cast<MemRefType>(buffer.getType())) &&
         mayHaveDistinctElements(buffer.getType()) && mayBeWritten(buffer);
}

static void testStrides(const ArgumentBytes &bytes, Operation *point,
                        OverlapUser use) {
  ImplicitLocOpBuilder b(point->getLoc(), point);
  Value isEmpty = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                        toValue(bytes.begin, point),
                                        toValue(bytes.end, point));
  use(arith::OrIOp::create(b, isEmpty,
                           createIsApartFromItself(b, bytes.buffer)),
      "the strides of argument " +
          CheckOp::escape(getBufferName(bytes.argument)) +
          " let its elements overlap, and the function writes it",
      {});
}

/// Loops over a table with a row for each buffer. The table is LLVM's, so that
/// no pass takes it for a buffer of the program, and moves it to a GPU.
static void testInLoops(MutableArrayRef<ArgumentBytes> buffers,
                        Operation *point, OverlapUser use) {
  enum Column : uint8_t { Begin, End, Number, Count };
  constexpr int64_t kNumberBits = 32;
  ImplicitLocOpBuilder b(point->getLoc(), point);
  Type word = b.getI64Type(), pointer = b.getType<LLVM::LLVMPointerType>();
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, word, value);
  };
  int64_t written =
      llvm::count_if(buffers, std::mem_fn(&ArgumentBytes::isWritten));
  llvm::stable_sort(buffers, [](const auto &lhs, const auto &rhs) {
    return lhs.isWritten && !rhs.isWritten;
  });
  Value rows = constant(static_cast<int64_t>(buffers.size()));
  Type rowType = LLVM::LLVMArrayType::get(word, Count);
  Value table = LLVM::AllocaOp::create(b, pointer, rowType, rows);
  auto locate = [&](Value row, Column column) -> Value {
    return LLVM::GEPOp::create(b, pointer, rowType, table,
                               ArrayRef<LLVM::GEPArg>{row, int32_t(column)});
  };
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    Value row = constant(static_cast<int64_t>(index));
    auto store = [&](Column column, const IndexExpr &value) {
      Value cast = arith::IndexCastOp::create(b, word, toValue(value, point));
      // Volatile, or LLVM compares each of these stores with all the others.
      LLVM::StoreOp::create(b, cast, locate(row, column)).setVolatile_(true);
    };
    store(Begin, buffer.begin);
    store(End, buffer.end);
    store(Number, int64_t(buffer.argument.getArgNumber()) + 1);
  }

  // The loops carry the numbers of two that overlap in one word, or else 0.
  Value zero = constant(0), one = constant(1), shift = constant(kNumberBits);
  auto outer = scf::ForOp::create(b, zero, constant(written), one, zero);
  b.setInsertionPointToStart(outer.getBody());
  Value first = outer.getInductionVar();
  auto inner = scf::ForOp::create(b, arith::AddIOp::create(b, first, one), rows,
                                  one, outer.getRegionIterArg(0));
  scf::YieldOp::create(b, inner.getResults());
  b.setInsertionPointToStart(inner.getBody());
  auto loadRow = [&](Value row) {
    return llvm::map_to_vector(
        ArrayRef{Begin, End, Number}, [&](Column column) -> Value {
          return LLVM::LoadOp::create(b, word, locate(row, column));
        });
  };
  SmallVector<Value> lhs = loadRow(first),
                     rhs = loadRow(inner.getInductionVar());
  Value areApart =
      createAreApart(b, lhs[Begin], lhs[End], rhs[Begin], rhs[End]);
  Value pair = arith::OrIOp::create(
      b, arith::ShLIOp::create(b, lhs[Number], shift), rhs[Number]);
  scf::YieldOp::create(b, Value(arith::SelectOp::create(
                              b, areApart, inner.getRegionIterArg(0), pair)));

  b.setInsertionPoint(point);
  Value found = outer.getResult(0);
  Value high = arith::ShRUIOp::create(b, found, shift);
  Value low = arith::TruncIOp::create(b, b.getI32Type(), found);
  use(arith::CmpIOp::create(b, arith::CmpIPredicate::eq, found, zero),
      "arguments {} and {}" + kOverlap, {high, low});
}

void tir::testOverlaps(func::FuncOp function, ValueRange values,
                       Operation *point, OverlapUser use) {
  ImplicitLocOpBuilder b(point->getLoc(), point);
  SmallVector<ArgumentBytes, 0> buffers;
  for (auto [value, argument] :
       llvm::zip_equal(values, function.getArguments())) {
    if (!isa<BaseMemRefType>(value.getType()))
      continue;
    IndexExpr base(
        memref::ExtractAlignedPointerAsIndexOp::create(b, value).getResult());
    int64_t bytes = getStorageBytes(getElementTypeOrSelf(value)).value_or(1);
    if (auto [first, end] = getReach(value, point); (end * bytes).isValid())
      buffers.push_back({base + first * bytes, base + end * bytes, argument,
                         mayBeWritten(argument), value});
  }
  for (const ArgumentBytes &buffer : buffers)
    if (needsTestOfStrides(buffer.argument))
      testStrides(buffer, point, use);

  // A test for each pair is the fastest to run, and takes quadratic time to
  // compile.
  constexpr size_t kMostPairs = 32;
  size_t written =
      llvm::count_if(buffers, std::mem_fn(&ArgumentBytes::isWritten));
  if (written * (2 * buffers.size() - written - 1) / 2 <= kMostPairs)
    testEachPair(buffers, point, use);
  else
    testInLoops(buffers, point, use);
}

/// Leaves the schedule of `function` to a copy, which it calls if it may.
static void guard(func::FuncOp function, SymbolTable &symbols) {
  auto isBuffer = [](Value argument) {
    return isa<BaseMemRefType>(argument.getType());
  };
  if ((llvm::count_if(function.getArguments(), isBuffer) < 2 &&
       llvm::none_of(function.getArguments(), needsTestOfStrides)) ||
      llvm::none_of(function.getArguments(), [&](Value argument) {
        return isBuffer(argument) && mayBeWritten(argument);
      }))
    return;
  func::FuncOp apart = function.clone();
  apart.setName((function.getName() + "_apart").str());
  apart.setPrivate();
  apart->removeAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName());
  symbols.insert(apart, function->getIterator());
  function->removeAttr(kAutoScheduleAttr);

  Block *entry = &function.front();
  Block *plain = entry->splitBlock(entry->begin());
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  Block *fast = b.createBlock(plain);
  func::ReturnOp::create(
      b, func::CallOp::create(b, apart, entry->getArguments()).getResults());
  b.setInsertionPointToEnd(entry);
  auto branch = cf::CondBranchOp::create(
      b, arith::ConstantIntOp::create(b, 1, 1), fast, plain);
  b.setInsertionPoint(branch);
  testOverlaps(apart, entry->getArguments(), branch,
               [&](Value isApart, const Twine &, ValueRange) {
                 branch.getConditionMutable().set(
                     arith::AndIOp::create(b, branch.getCondition(), isApart));
               });
}

namespace {
struct GuardOverlaps : tir::impl::GuardOverlapsPassBase<GuardOverlaps> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.isPublic() && !function.isExternal() &&
          function->hasAttr(kAutoScheduleAttr))
        guard(function, symbols);
  }
};
} // namespace
