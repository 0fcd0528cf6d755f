//===- ShapeValues.h - What shape values become -----------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_TRANSFORMS_SHAPEVALUES_H
#define TIR_LIB_DIALECT_SHAPE_TRANSFORMS_SHAPEVALUES_H

#include "ExtentBuilder.h"
#include "ShapeLayoutAnalysis.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::tir {

/// One way in which a value may be an error.
struct Fault {
  /// True if the fault did not happen.
  Value isAbsent;
  Location loc;
  Message message;
  /// Set if the fault came across a junction: a negative number that stands for
  /// its place and summary, or 0 if it is absent.
  Value code = nullptr;
};

using Faults = SmallVector<const Fault *, 2>;

/// A value of the shape dialect, or an extent tensor. While it is an error, the
/// fields hold numbers that are safe to compute with, and mean nothing.
struct Lowered {
  Extents extents;
  /// A size, an index, or the `i1` of a witness.
  Value scalar;
  /// The value of a `!shape.value_shape`, if it is at hand.
  Value payload;
  Faults faults;
};

/// Maps the values of the original ops to their lowered forms.
class ShapeValues {
public:
  ShapeValues(ExtentBuilder &builder, ShapeLayoutAnalysis &layouts)
      : builder(builder), layouts(layouts) {}

  bool contains(Value value) const { return values.contains(value); }
  /// `value` may also be a plain index or tensor of indices.
  Lowered get(Value value);
  /// `value`, or the tensor that it stands for.
  Value getPlain(Value value);
  /// Sets the form of `value`, unchecked.
  void set(Value value, Lowered lowered);
  /// Sets the form of the result of a shape op. Checks that its type can hold
  /// it: an index or a tensor holds no error, and a shape or a size nothing
  /// negative.
  void define(Value result, Lowered lowered);

  // Faults.
  void addFault(Faults &faults, Value isAbsent, Message message);
  void mergeFaults(Faults &faults, const Faults &more);
  Value isFaultless(const Faults &faults);
  /// 0, or the code of the first fault that happened.
  Value getCode(const Faults &faults);
  Faults fromCode(Value code);
  /// Fails the call if any of `faults` happened, unless `unless` is true.
  void requireFaultless(const Faults &faults, Value unless = nullptr);
  /// Fails the call if `condition` is false and none of `faults` happened.
  void require(Value condition, const Faults &faults, const Message &message);
  /// Like `ExtentBuilder::check`, and gives the check the current tag.
  Operation *check(Value condition, const Message &message);
  /// Says where each error that crossed a junction came from. Call it last.
  void explainCodes();

  // Join points.
  /// The values in which one of `type` travels.
  SmallVector<Type> getParts(Type type, const ShapeLayout *layout);
  SmallVector<Value> pack(const Lowered &lowered, Type type,
                          const ShapeLayout *layout);
  Lowered unpack(ValueRange parts, Type type, const ShapeLayout *layout);

  ExtentBuilder &builder;
  ShapeLayoutAnalysis &layouts;
  /// If set, an attribute to put on the checks that are made.
  std::optional<NamedAttribute> tag;

private:
  DenseMap<Value, Lowered> values;
  std::deque<Fault> storage;
  /// The faults that have a code: the first has -2, the next -3.
  llvm::MapVector<const Fault *, int64_t> codes;
  /// The checks of codes, each with the code that it fails for.
  SmallVector<std::pair<Operation *, Value>> codeChecks;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_TRANSFORMS_SHAPEVALUES_H
