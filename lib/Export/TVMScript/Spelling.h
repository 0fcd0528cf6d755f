//===- Spelling.h - Names and literals, as Python writes them ---*- C++ -*-===//

#ifndef TIR_LIB_EXPORT_TVMSCRIPT_SPELLING_H
#define TIR_LIB_EXPORT_TVMSCRIPT_SPELLING_H

#include "Signs.h"

#include "mlir/IR/Attributes.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::tir::tvmscript {

/// A string literal.
std::string quote(StringRef text);

/// "float32" for `f32`. An index is an "int64". `type` is an element type.
std::string getDtypeName(Type type, Sign sign);

/// The shortest digits that give `value` again, or "inf" or "nan" in quotes.
std::string spellFloat(FloatAttr value);

/// A string, number, list or dictionary; or nothing for any other attribute.
std::optional<std::string> spellAttribute(Attribute attribute);

/// Hands out identifiers that are no keyword, and not in use.
class Names {
public:
  /// If `areCanonical`, all are numbered instead.
  explicit Names(bool areCanonical) : areCanonical(areCanonical) {}

  bool isCanonical() const { return areCanonical; }
  std::string take(StringRef wish);
  /// `releaseSince(getMark())` frees the names that were taken in between.
  size_t getMark() const { return order.size(); }
  void releaseSince(size_t mark);

private:
  bool areCanonical;
  llvm::StringSet<> taken;
  SmallVector<std::string> order;
};

} // namespace mlir::tir::tvmscript

#endif // TIR_LIB_EXPORT_TVMSCRIPT_SPELLING_H
