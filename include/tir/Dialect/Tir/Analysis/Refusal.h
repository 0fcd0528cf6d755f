//===- Refusal.h - Why something is not allowed -----------------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_ANALYSIS_REFUSAL_H
#define TIR_DIALECT_TIR_ANALYSIS_REFUSAL_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include <variant>
#include <vector>

namespace mlir::tir {

/// `loop 'i'`, `block "Y"` or `'func.call'`.
std::string describe(Operation *op);

/// A message at a place.
struct Note {
  Location loc;
  std::string text;
};

/// A diagnostic that has not been emitted. It refers to no op, so it outlives
/// any change to the IR.
class Refusal {
public:
  explicit Refusal(Location loc) : message{loc, ""} {}

  /// Appends to the message. Ops are shown by `describe`.
  template <typename T>
  Refusal &&operator<<(T &&piece) && {
    if constexpr (std::is_convertible_v<T, Operation *>)
      message.text += describe(piece);
    else
      llvm::raw_string_ostream(message.text) << piece;
    return std::move(*this);
  }

  Refusal &&operator<<(Note note) && {
    notes.push_back(std::move(note));
    return std::move(*this);
  }

  Refusal &&withPreface(StringRef preface) && {
    message.text.insert(0, preface);
    return std::move(*this);
  }

  const Note &getMessage() const { return message; }
  ArrayRef<Note> getNotes() const { return notes; }

  /// Emits the refusal as an error, and returns failure.
  LogicalResult emit() const;

private:
  Note message;
  std::vector<Note> notes;
};

/// Starts a refusal whose subject is `op`: `refuse(loop) << "is empty"`.
inline Refusal refuse(Operation *op) {
  return Refusal(op->getLoc()) << op << ' ';
}

/// A result, or the refusal that stands in its place.
template <typename T = std::monostate>
class [[nodiscard]] Outcome {
public:
  Outcome(T result) : state(std::move(result)) {}
  Outcome(Refusal refusal) : state(std::move(refusal)) {}

  bool isRefused() const { return std::holds_alternative<Refusal>(state); }
  Refusal &getRefusal() { return std::get<Refusal>(state); }
  T &operator*() { return std::get<T>(state); }
  T *operator->() { return &**this; }

private:
  std::variant<T, Refusal> state;
};

inline Outcome<> accepted() { return std::monostate(); }

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_ANALYSIS_REFUSAL_H
