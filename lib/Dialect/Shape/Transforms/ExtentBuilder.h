//===- ExtentBuilder.h - Code that computes with extents --------*- C++ -*-===//
//
// Each method unrolls where the rank is known, and builds a loop where it is
// not. So the meaning of a shape op is written once for both.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DIALECT_SHAPE_TRANSFORMS_EXTENTBUILDER_H
#define TIR_LIB_DIALECT_SHAPE_TRANSFORMS_EXTENTBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

#include <variant>

namespace mlir::tir {

/// A rank above this counts as unknown. It is NumPy's greatest.
inline constexpr int64_t kMaxKnownRank = 64;

/// A list of index values, which need not be in memory.
struct Extents {
  Value rank;
  /// If `source` is null, all of them.
  SmallVector<Value, 4> items;
  /// A tensor that holds them or, if `areSizes`, a value that has them as its
  /// sizes.
  Value source;
  bool areSizes = false;
  bool areNonNegative = false;

  bool isKnown() const { return !source; }
  bool isSameAs(const Extents &other) const {
    return items == other.items && source == other.source &&
           areSizes == other.areSizes;
  }
};

/// The text of a failed check.
struct Message {
  /// Plain text that makes sense alone.
  std::string summary;
  /// Follows a colon. Each `{}` shows the next of `shown`.
  StringRef detail = "";
  SmallVector<std::variant<Value, Extents>, 0> shown = {};
};

/// `value` without the casts that only hide what its type knew.
Value skipCasts(Value value);

class ExtentBuilder : public ImplicitLocOpBuilder {
public:
  using Predicate = arith::CmpIPredicate;
  using Values = SmallVector<Value>;

  explicit ExtentBuilder(Operation *point);

  /// Builds just before `op`, with its location.
  void moveTo(Operation *op);
  /// Erases those of the ops built under `root` that nothing needs.
  void eraseUnused(Operation *root);
  /// Counts `op` among those.
  void adopt(Operation *op) { recorder.built.insert(op); }
  ArrayRef<Operation *> getFunctionsWithLoops() const {
    return functionsWithLoops.getArrayRef();
  }

  // Scalars, folded where they can be.
  Value index(int64_t value) { return constant(getIndexAttr(value)); }
  Value flag(bool value) { return constant(getBoolAttr(value)); }
  Value add(Value lhs, Value rhs) { return make<arith::AddIOp>(lhs, rhs); }
  Value sub(Value lhs, Value rhs) { return make<arith::SubIOp>(lhs, rhs); }
  Value max(Value lhs, Value rhs) { return make<arith::MaxSIOp>(lhs, rhs); }
  Value min(Value lhs, Value rhs) { return make<arith::MinSIOp>(lhs, rhs); }
  Value both(Value lhs, Value rhs) { return make<arith::AndIOp>(lhs, rhs); }
  Value either(Value lhs, Value rhs) { return make<arith::OrIOp>(lhs, rhs); }
  Value negate(Value value) { return make<arith::XOrIOp>(value, flag(true)); }
  Value select(Value condition, Value lhs, Value rhs) {
    return make<arith::SelectOp>(condition, lhs, rhs);
  }
  Value compare(Predicate predicate, Value lhs, Value rhs) {
    return make<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value equal(Value lhs, Value rhs) { return compare(Predicate::eq, lhs, rhs); }
  Value less(Value lhs, Value rhs) { return compare(Predicate::slt, lhs, rhs); }
  Value isNonNegative(Value value);
  /// Whether `0 <= position < rank`.
  Value isInside(Value position, Value rank) {
    return compare(Predicate::ult, position, rank);
  }
  template <typename OpTy, typename... Arguments>
  Value make(Arguments... arguments) {
    return createOrFold<OpTy>(arguments...);
  }

  // Lists.
  Extents list(ArrayRef<Value> items);
  /// The elements of a 1-D tensor of indices.
  Extents getElements(Value tensor);
  /// The sizes of a tensor, a memref or a fixed vector.
  Extents getSizes(Value shaped);
  /// The extent at `position`, which must be inside.
  Value at(const Extents &extents, Value position);
  /// The extent at `position`, or `fallback` if that is outside.
  Value atOr(const Extents &extents, Value position, int64_t fallback);
  Extents generate(Value rank, function_ref<Value(Value position)> item);
  /// Threads `state` through `step` for 0, 1, ..., `count` - 1.
  Values fold(Value count, ValueRange state,
              function_ref<Values(Value position, ValueRange state)> step);
  /// Whether `start` holds, and `test` for each position below `count`.
  Value allOf(Value start, Value count, function_ref<Value(Value)> test);
  Value areNonNegative(const Extents &extents);
  Value areEqual(const Extents &lhs, const Extents &rhs);
  /// A 1-D tensor of `type`, whose size must fit.
  Value toTensor(const Extents &extents, Type type);
  /// `tensor.cast` or `memref.cast`, if the types differ.
  Value castShaped(Value shaped, Type type);

  /// A message whose detail lists `shapes`.
  Message show(std::string summary, ArrayRef<Extents> shapes);
  /// Fails the call unless `condition` holds. Returns the check, or null if the
  /// condition is the constant true.
  Operation *check(Value condition, const Message &message);

private:
  struct Recorder : Listener {
    void notifyOperationInserted(Operation *op, InsertPoint) override {
      built.insert(op);
    }
    DenseSet<Operation *> built;
  };

  Value constant(TypedAttr value);
  Value toList(const Extents &extents, Value isNeedless);

  Recorder recorder;
  SetVector<Operation *> functionsWithLoops;
  /// Where constants go: the entry of the function being built in.
  Block *entry = nullptr;
  DenseMap<std::pair<Block *, Attribute>, Value> constants;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_TRANSFORMS_EXTENTBUILDER_H
