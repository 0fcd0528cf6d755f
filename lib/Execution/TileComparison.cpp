//===- TileComparison.cpp - Two functions on the same tiles ---------------===//

#include "TileComparison.h"

#include "tir/Dialect/Tir/Analysis/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

#include <cmath>
#include <cstring>
#include <random>

using namespace mlir;
using namespace mlir::tir;

//===----------------------------------------------------------------------===//
// What a description leaves open
//===----------------------------------------------------------------------===//

namespace {
struct Tolerance {
  explicit Tolerance(func::FuncOp description);

  /// Whether it has a reduction of floats or vector math. If not, it is exact.
  bool mayRound = false;
  /// Whether it is exact on small whole numbers all the same.
  bool isPolynomial = true;
  /// Whether some values would make poison.
  bool isPartial = false;
  /// What rounding can explain, relative to the largest element.
  double tolerance = 0;
};
} // namespace

/// Whether `value` is an element of `buffer`, with more terms or factors.
static bool accumulates(Value value, Value buffer, Operation *combiner,
                        unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 16;
  Operation *op = value.getDefiningOp();
  if (auto load = dyn_cast_if_present<LoadOp>(op))
    return combiner && getBufferOperand(load)->get() == buffer;
  if (isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op)) {
    if (combiner && isa<arith::MulFOp>(combiner) != isa<arith::MulFOp>(op))
      return false;
    combiner = op;
  } else if (!isa_and_present<arith::ExtFOp, arith::TruncFOp>(op)) {
    return false;
  }
  return depth < kMaxDepth &&
         llvm::any_of(
             op->getOperands(),
             [&](Value part) {
               return accumulates(part, buffer, combiner, depth + 1);
             });
}

/// About how often `store` writes each element.
static double countTerms(Operation *store) {
  constexpr int64_t kAnyExtent = 64;
  double runs = 1;
  for (auto loop = store->getParentOfType<ForOp>(); loop;
       loop = loop->getParentOfType<ForOp>())
    runs *=
        static_cast<double>(loop.getExtent().asConstant().value_or(kAnyExtent));
  auto tile = cast<MemRefType>(getBufferOperand(store)->get().getType());
  return runs /
         static_cast<double>(std::max<int64_t>(tile.getNumElements(), 1));
}

static bool isApproximated(Operation *op) {
  return isa<arith::MaxNumFOp, arith::MinNumFOp>(op) ||
         (isa<math::MathDialect>(op->getDialect()) &&
          !isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::FloorOp,
               math::FmaOp, math::RoundEvenOp, math::RoundOp, math::SqrtOp,
               math::TruncOp>(op));
}

static bool keepsWholeNumbers(Operation *op) {
  constexpr double kSmall = 16;
  if (FloatAttr constant; matchPattern(op, m_Constant(&constant)))
    return constant.getValue().isInteger() &&
           std::abs(constant.getValueAsDouble()) <= kSmall;
  return isa<LoadOp, scf::IfOp, arith::AddFOp, arith::SubFOp, arith::MulFOp,
             arith::NegFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::SelectOp, arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp,
             arith::UIToFPOp, math::AbsFOp>(op);
}

Tolerance::Tolerance(func::FuncOp description) {
  double terms = 0;
  unsigned digits = 64;
  description.walk([&](Operation *op) {
    isPartial |= isa<arith::FPToSIOp, arith::FPToUIOp>(op) ||
                 (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op) &&
                  !matchPattern(op->getOperand(1), m_Constant()));
    if (isa<StoreOp>(op) &&
        accumulates(op->getOperand(0), getBufferOperand(op)->get(), nullptr)) {
      mayRound = true;
      terms += countTerms(op);
    }
    auto real = op->getNumResults() == 1
                    ? dyn_cast<FloatType>(op->getResult(0).getType())
                    : nullptr;
    if (!real)
      return;
    mayRound |= isApproximated(op);
    isPolynomial &= keepsWholeNumbers(op);
    if (!isa<LoadOp, arith::ConstantOp>(op))
      digits = std::min(digits, real.getFPMantissaWidth());
  });
  // The errors of the terms add up as a random walk does.
  if (mayRound)
    tolerance =
        std::ldexp(4 * (std::sqrt(terms) + 4), 1 - static_cast<int>(digits));
}

//===----------------------------------------------------------------------===//
// Data
//===----------------------------------------------------------------------===//

namespace {
enum class TileData : uint8_t { Whole, Fractions, Magnitudes, Extremes };

class TileSource {
public:
  TileSource(const Tolerance &allowed, uint64_t seed)
      : allowed(allowed), engine(seed) {}

  std::vector<Array> draw(TypeRange tiles, TileData kind) {
    std::vector<Array> arrays;
    for (Type type : tiles) {
      auto tile = cast<MemRefType>(type);
      Array &array = arrays.emplace_back(llvm::cantFail(Array::createZeros(
          tile.getElementType(),
          llvm::map_to_vector(tile.getShape(), [](int64_t size) {
            return size + kTileMargin;
          }))));
      auto real = dyn_cast<FloatType>(tile.getElementType());
      for (int64_t index : llvm::seq(array.getNumElements())) {
        uint64_t bits = real ? drawFloat(real, kind, tile.getNumElements())
                             : drawInteger(array.getElementBytes(), kind);
        bits &= tile.getElementType().isInteger(1) ? 1 : ~uint64_t(0);
        std::memcpy(array.getData() + index * array.getElementBytes(), &bits,
                    array.getElementBytes());
      }
    }
    return arrays;
  }

private:
  // The engine is the same everywhere; the standard's distributions are not.
  int64_t between(int64_t least, int64_t greatest) {
    return least + static_cast<int64_t>(engine() % (greatest - least + 1));
  }

  uint64_t drawInteger(int64_t bytes, TileData kind) {
    if (kind == TileData::Magnitudes)
      return engine();
    if (kind == TileData::Fractions)
      return between(1, 7);
    uint64_t least = uint64_t(between(0, 1)) << (8 * bytes - 1);
    return kind == TileData::Whole ? between(-2, 2) : least + between(-1, 1);
  }

  APFloat drawExtreme(const llvm::fltSemantics &format) {
    bool isNegative = between(0, 1);
    // Finite extremes would overflow in one order of a sum, and not in another.
    switch (between(0, allowed.mayRound ? 1 : 7)) {
    case 0:
      return APFloat::getNaN(format);
    case 1:
      return APFloat::getInf(format, isNegative);
    case 2:
      return APFloat::getZero(format, isNegative);
    case 3:
      return APFloat::getLargest(format, isNegative);
    case 4:
      return APFloat::getSmallest(format, isNegative);
    default:
      APFloat any(format,
                  APInt(64, engine()).trunc(APFloat::getSizeInBits(format)));
      return any.isNaN() ? APFloat::getOne(format) : any;
    }
  }

  uint64_t drawFloat(FloatType type, TileData kind, int64_t tileSize) {
    const llvm::fltSemantics &format = type.getFloatSemantics();
    // In a reduction, many would hide all else.
    if (kind == TileData::Extremes &&
        (!allowed.mayRound || between(0, tileSize) == 0))
      return drawExtreme(format).bitcastToAPInt().getZExtValue();
    double number = std::ldexp(static_cast<double>(engine() >> 11), -52) - 1;
    int64_t most = type.getWidth() > 16 ? 2 : 1;
    if (kind == TileData::Magnitudes)
      number = std::ldexp(number, static_cast<int>(between(-6, 6)));
    else if (kind != TileData::Fractions)
      number = static_cast<double>(between(-most, most));
    APFloat value(number);
    bool isInexact = false;
    value.convert(format, APFloat::rmTowardZero, &isInexact);
    return value.bitcastToAPInt().getZExtValue();
  }

  const Tolerance &allowed;
  std::mt19937_64 engine;
};
} // namespace

/// Of the element `index` of a buffer, counted from the corner of its tile.
static SmallVector<int64_t> getTilePosition(const Array &array, int64_t index) {
  SmallVector<int64_t> position;
  for (int64_t size : llvm::reverse(array.getShape())) {
    position.insert(position.begin(), index % size - kTileMargin);
    index /= size;
  }
  return position;
}

static bool isInTile(const Array &array, int64_t index) {
  return llvm::all_of(getTilePosition(array, index),
                      [](int64_t place) { return place >= 0; });
}

/// With all the digits that tell it from its neighbours.
static std::string formatExactly(const Array &array, int64_t index) {
  if (!array.getElementType().isFloat())
    return array.formatElement(index);
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format(
      "%.*g", array.getElementBytes() == 8 ? 17 : 9, array.getFloat(index));
  return text;
}

//===----------------------------------------------------------------------===//
// Comparing
//===----------------------------------------------------------------------===//

namespace {
/// The trials on one kind of data.
class TileRound {
public:
  TileRound(func::FuncOp description, TileFunction described,
            TileFunction implemented, const Tolerance &allowed, TileData kind)
      : description(description), described(described),
        implemented(implemented), allowed(allowed), kind(kind),
        largest(description.getNumArguments()) {}

  /// Returns whether the description takes `inputs`, and learns from them how
  /// large its results get. One result alone may be small by cancellation.
  bool survey(ArrayRef<Array> inputs) {
    std::vector<Array> outputs = llvm::cantFail(cloneAll(inputs));
    if (!described(outputs).empty())
      return false;
    for (auto [array, most] : llvm::zip_equal(outputs, largest))
      for (int64_t index : llvm::seq(array.getNumElements()))
        if (array.getElementType().isFloat() &&
            std::isfinite(array.getFloat(index)) && isInTile(array, index))
          most = std::max(most, std::abs(array.getFloat(index)));
    return true;
  }

  /// How the two differ on `inputs`, or else nothing.
  std::string findDifference(ArrayRef<Array> inputs) {
    std::vector<Array> wanted = llvm::cantFail(cloneAll(inputs)),
                       actual = llvm::cantFail(cloneAll(inputs));
    if (!described(wanted).empty())
      return "";
    if (std::string failure = implemented(actual); !failure.empty())
      return "it fails (" + failure + ")";
    for (auto [number, got, right] : llvm::enumerate(actual, wanted))
      for (int64_t index : llvm::seq(got.getNumElements()))
        if (!agree(got, right, index, largest[number]))
          return "they differ in " + nameElement(number, got, index) +
                 (isInTile(got, index) ? "" : ", outside the tile") +
                 ": the implementation gives " + formatExactly(got, index) +
                 ", and the description " + formatExactly(right, index);
    return "";
  }

  /// Clears as much of `inputs` as leaves a difference, and tells the rest.
  std::string explain(ArrayRef<Array> inputs) {
    for (const Array &array : inputs)
      shrink(inputs, array, 0, array.getNumElements());
    constexpr size_t kMostShown = 12;
    SmallVector<std::string> facts;
    for (auto [number, array] : llvm::enumerate(inputs))
      for (int64_t index : llvm::seq(array.getNumElements()))
        if (std::string text = formatExactly(array, index); text != "0")
          facts.push_back(nameElement(number, array, index) + " = " + text);
    std::string given =
        llvm::join(ArrayRef(facts).take_front(kMostShown), ", ");
    if (facts.size() > kMostShown)
      given += " and " + std::to_string(facts.size() - kMostShown) + " more";
    return "with " +
           (facts.empty() ? "all elements 0" : given + ", and 0 elsewhere") +
           ", " + findDifference(inputs);
  }

private:
  bool agree(const Array &got, const Array &right, int64_t index,
             double most) const {
    auto real = dyn_cast<FloatType>(got.getElementType());
    if (!real)
      return got.getInteger(index) == right.getInteger(index);
    double lhs = got.getFloat(index), rhs = right.getFloat(index);
    if (std::isnan(lhs) && std::isnan(rhs))
      return true;
    if (lhs == rhs)
      return allowed.mayRound || std::signbit(lhs) == std::signbit(rhs);
    if (!allowed.mayRound)
      return false;
    if (!std::isfinite(lhs) || !std::isfinite(rhs))
      return kind == TileData::Magnitudes;
    // Then even the partial sums are exact, in any order.
    bool isSmall =
        most <= std::ldexp(1, static_cast<int>(real.getFPMantissaWidth()) - 2);
    if (kind == TileData::Whole && allowed.isPolynomial && isSmall)
      return false;
    return std::abs(lhs - rhs) <= allowed.tolerance * most;
  }

  void shrink(ArrayRef<Array> inputs, const Array &array, int64_t begin,
              int64_t end) {
    if (begin == end || --attemptsLeft < 0)
      return;
    MutableArrayRef<char> bytes(array.getData() +
                                    begin * array.getElementBytes(),
                                (end - begin) * array.getElementBytes());
    std::vector<char> saved = bytes.vec();
    llvm::fill(bytes, 0);
    if (!findDifference(inputs).empty())
      return;
    llvm::copy(saved, bytes.begin());
    if (int64_t middle = (begin + end) / 2; middle != begin) {
      shrink(inputs, array, begin, middle);
      shrink(inputs, array, middle, end);
    }
  }

  std::string nameElement(size_t number, const Array &array, int64_t index) {
    SmallVector<std::string> parts;
    for (int64_t place : getTilePosition(array, index))
      parts.push_back(std::to_string(place));
    return getBufferName(description.getArgument(number)) + "[" +
           llvm::join(parts, ", ") + "]";
  }

  func::FuncOp description;
  TileFunction described, implemented;
  const Tolerance &allowed;
  TileData kind;
  SmallVector<double> largest;
  int attemptsLeft = 512;
};
} // namespace

std::optional<std::string> tir::findCounterexample(func::FuncOp description,
                                                   TileFunction described,
                                                   TileFunction implemented,
                                                   const TileTrials &trials) {
  Tolerance allowed(description);
  if (trials.tolerance) {
    allowed.mayRound = true;
    allowed.tolerance = *trials.tolerance;
  }
  TileSource source(allowed, trials.seed);
  bool hasRun = false;
  for (TileData kind : {TileData::Whole, TileData::Fractions,
                        TileData::Magnitudes, TileData::Extremes}) {
    if (allowed.isPartial && kind != TileData::Fractions)
      continue;
    TileRound round(description, described, implemented, allowed, kind);
    std::vector<std::vector<Array>> all;
    for (unsigned trial = 0; trial < trials.count; ++trial)
      if (!round.survey(all.emplace_back(
              source.draw(description.getArgumentTypes(), kind))))
        all.pop_back();
    hasRun |= !all.empty();
    for (const std::vector<Array> &inputs : all)
      if (!round.findDifference(inputs).empty())
        return round.explain(inputs);
  }
  return hasRun ? std::optional<std::string>("") : std::nullopt;
}
