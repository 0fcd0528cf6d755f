//===- Remarks.h - Saying what was done, and what was left slow -*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_UTILS_REMARKS_H
#define TIR_LIB_DIALECT_TIR_UTILS_REMARKS_H

// Remarks go through upstream's engine, which belongs to the context. They are
// no option of a compile, and cannot change its code.

#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include <functional>
#include <set>

namespace mlir::tir {

/// The categories, which `--remarks-filter` selects from.
inline constexpr StringLiteral kScheduleRemarks = "tir-schedule",
                               kVectorRemarks = "tir-vectorize",
                               kCheckRemarks = "tir-checks",
                               kGpuRemarks = "tir-gpu",
                               kShapeRemarks = "tir-shape";

/// Emits the remarks of one category, and each of them once. A `name` must be a
/// literal. `op` is the function that a remark is about, or an op in that.
class Reporter {
public:
  /// With `isShown`, each is also a diagnostic, whatever the engine wants.
  Reporter(MLIRContext *context, StringLiteral category, bool isShown = false);

  /// Whether anybody listens. Ask before any work that serves only a remark.
  explicit operator bool() const { return isEnabled; }

  /// Says that something was left slow, and why.
  void missed(StringRef name, Operation *op, const Refusal &why);
  /// Says what was done, to the code that came from the places `sources`.
  void passed(StringRef name, Operation *op, const Refusal &what,
              ArrayRef<Location> sources = {});

private:
  /// Returns false if `text` is not to be reported, or has been.
  bool admit(const Refusal &text);

  StringLiteral category;
  bool isShown, isEnabled;
  std::set<std::pair<const void *, std::string>> said;
};

/// A remark, as a listener gets it.
struct Remark {
  bool isMissed;
  StringRef category, name, function;
  Note message;
  std::vector<Note> notes;
  SmallVector<Location> sources;
};

/// Gives `listener` the remarks of all categories but that of shapes.
void listenToRemarks(MLIRContext &context,
                     std::function<void(const Remark &)> listener);

/// Has those remarks shown as diagnostics.
void showRemarks(MLIRContext &context);

/// Whether `op` is in the plain loops that stand by for a rare call: one whose
/// arguments overlap, or whose reduction is empty.
bool isFallbackCopy(Operation *op);

/// The location of `block`, to be fused into that of a block it is inlined in.
Location getInlinedLocation(BlockOp block);

/// The names of the blocks that were so inlined in `block`, the first first.
SmallVector<StringRef> getInlinedNames(BlockOp block);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_UTILS_REMARKS_H
