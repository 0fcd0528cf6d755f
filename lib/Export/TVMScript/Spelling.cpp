//===- Spelling.cpp - Names and literals, as Python writes them -----------===//

#include "Spelling.h"

#include "Dialect/Tir/IR/ElementTypes.h"
#include "Dialect/Tir/IR/Signedness.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <charconv>

using namespace mlir;
using namespace mlir::tir;

std::string tvmscript::quote(StringRef text) {
  bool isUnicode = llvm::json::isUTF8(text);
  std::string literal = "\"";
  for (char character : text) {
    if (character == '"' || character == '\\')
      literal += {'\\', character};
    else if (llvm::isPrint(character) ||
             (isUnicode && !llvm::isASCII(character)))
      literal += character;
    else
      literal += "\\x" + llvm::toHex(StringRef(&character, 1), true);
  }
  return literal + '"';
}

std::string tvmscript::getDtypeName(Type type, Sign sign) {
  bool isUnsigned =
      sign == Sign::Unsigned && type.isInteger() && !type.isInteger(1);
  return getElementRow(isUnsigned ? getUnsignedType(type) : type).name;
}

template <typename Float>
static std::string getShortest(Float value) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

std::string tvmscript::spellFloat(FloatAttr value) {
  double number = value.getValueAsDouble();
  if (!std::isfinite(number))
    return std::isnan(number) ? "\"nan\"" : number > 0 ? "\"inf\"" : "\"-inf\"";
  if (number == 0 && std::signbit(number))
    return "-0.0";
  // Python reads the digits as a double, which is then rounded again.
  auto single = static_cast<float>(number);
  std::string digits = getShortest(single);
  double read = 0;
  if (!value.getType().isF64() && llvm::to_float(digits, read) &&
      static_cast<float>(read) == single)
    return digits;
  return getShortest(number);
}

std::optional<std::string> tvmscript::spellAttribute(Attribute attribute) {
  if (auto text = dyn_cast<StringAttr>(attribute))
    return quote(text);
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return flag.getValue() ? "True" : "False";
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return llvm::toString(integer.getValue(), 10, /*Signed=*/true);
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return "T.float64(" + spellFloat(real) + ")";
  SmallVector<std::string> items;
  auto add = [&](const Twine &prefix, Attribute item) {
    std::optional<std::string> text = spellAttribute(item);
    items.push_back(prefix.str() + text.value_or(""));
    return text.has_value();
  };
  if (auto list = dyn_cast<ArrayAttr>(attribute))
    if (llvm::all_of(list, [&](Attribute item) { return add("", item); }))
      return "[" + llvm::join(items, ", ") + "]";
  if (auto dictionary = dyn_cast<DictionaryAttr>(attribute))
    if (llvm::all_of(dictionary, [&](NamedAttribute entry) {
          return add(quote(entry.getName()) + ": ", entry.getValue());
        }))
      return "{" + llvm::join(items, ", ") + "}";
  return std::nullopt;
}

static bool isReserved(StringRef name) {
  static constexpr StringLiteral kWords =
      " False I None T True __debug__ and as assert async await break class "
      "continue def del elif else except finally for from global if import in "
      "is lambda nonlocal not or pass raise range return try while with yield ";
  return kWords.contains((" " + name + " ").str());
}

std::string tvmscript::Names::take(StringRef wish) {
  std::string stem = areCanonical ? "x" + std::to_string(order.size()) : "";
  for (char character : areCanonical ? "" : wish)
    stem += llvm::isAlnum(character) ? character : '_';
  // In a class, Python would rewrite a name that starts with two underscores.
  if (stem.empty() || llvm::isDigit(stem[0]) ||
      StringRef(stem).starts_with("__"))
    stem.insert(0, "v");
  std::string name = stem;
  for (unsigned number = 1; isReserved(name) || !taken.insert(name).second;
       ++number)
    name = stem + "_" + std::to_string(number);
  return order.emplace_back(name);
}

void tvmscript::Names::releaseSince(size_t mark) {
  while (order.size() > mark)
    taken.erase(order.pop_back_val());
}
