//===- Watch.h - Whether what a function has read is as it was --*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_WATCH_H
#define TIR_PYTHON_BINDINGS_WATCH_H

#include "Arrays.h"

namespace mlir::tir::python {

/// Some readings of Python's objects, which it can take again and compare.
/// `_graph/reach.py` chooses them.
class Watch {
public:
  /// The memory of the watched arrays, for the time of a call.
  using Loans = std::vector<BorrowedArray>;

  /// That `dictionary` has the same object under `key`, or still none.
  void addItem(const nb::dict &dictionary, nb::handle key);
  /// The same for an attribute, whose reading must have no effect.
  void addAttribute(nb::handle object, const nb::str &name);
  /// That `dictionary` has as many items.
  void addLength(const nb::dict &dictionary);
  /// That `object` refers to the same objects, in the same order.
  void addReferents(nb::handle object);
  /// That `test()` is true.
  void addTest(nb::handle test);
  /// That `array` has the same memory, shape, strides, type and need of grad.
  void addArray(nb::handle array);

  bool holds(Loans &loans) const;
  /// The same for the arrays alone.
  bool lend(Loans &loans) const;

  static int traverse(PyObject *self, visitproc visit, void *arg);
  static int clear(PyObject *self);

  /// Tensors that require grad, and that every result is computed from.
  nb::object sources = nb::tuple();

private:
  enum class Kind : uint8_t { Item, Attribute, Length, Referents, Test };
  struct Reading {
    bool holds() const;

    Kind kind;
    nb::object object, key, expected;
  };
  struct Placement {
    nb::object array;
    SmallVector<int64_t, 12> words;
  };

  std::vector<Reading> readings;
  std::vector<Placement> placements;
};

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_WATCH_H
