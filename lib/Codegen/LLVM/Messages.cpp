//===- Messages.cpp - The message of a check, for snprintf ----------------===//

#include "Codegen/Common/Marks.h"
#include "Support.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
struct Format {
  void addText(StringRef plain) {
    for (char character : plain)
      text.append(character == '%' ? 2 : 1, character ? character : ' ');
  }

  void addScalar(Value value) {
    text += value.getType().isF64() ? "%g" : "%lld";
    arguments.push_back(value);
  }

  /// Every lane has its conversions, and a precision of 0 hides those past the
  /// end: it prints nothing of a string, and nothing of the number 0.
  void addList(Value list) {
    Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
    auto constant = [&](Type type, int64_t value) -> Value {
      return LLVM::ConstantOp::create(builder, loc, type, value);
    };
    auto getLane = [&](int64_t lane) -> Value {
      return LLVM::ExtractElementOp::create(builder, loc, list,
                                            constant(i64, lane));
    };
    Value length = getLane(0);
    auto ifPresent = [&](int64_t lane, Value value) -> Value {
      Value isPresent = LLVM::ICmpOp::create(
          builder, loc, LLVM::ICmpPredicate::sge, length, constant(i64, lane));
      return LLVM::SelectOp::create(builder, loc, isPresent, value,
                                    constant(value.getType(), 0));
    };
    auto addOptionalText = [&](int64_t lane, StringRef piece) {
      text += "%.*s";
      arguments.append(
          {ifPresent(lane, constant(i32, static_cast<int64_t>(piece.size()))),
           support.getString(builder, loc, piece)});
    };

    int64_t lanes = cast<VectorType>(list.getType()).getNumElements();
    text += "[";
    for (int64_t lane : llvm::seq<int64_t>(1, lanes)) {
      if (lane > 1)
        addOptionalText(lane, ", ");
      text += "%.*lld";
      arguments.append(
          {ifPresent(lane, constant(i32, 1)), ifPresent(lane, getLane(lane))});
    }
    addOptionalText(lanes, lanes > 1 ? ", ..." : "...");
    text += "]";
  }

  Support &support;
  OpBuilder &builder;
  Location loc;
  std::string text;
  SmallVector<Value> arguments;
};
} // namespace

SmallVector<Value> tir::formatMessage(Support &support, OpBuilder &builder,
                                      CheckOp check) {
  bool isRelay = check->hasAttr(kRelayMark) && check.getValues().size() == 1;
  if (isRelay && check.getMessage() == "{}")
    return {support.getString(builder, check.getLoc(), "%s"),
            check.getValues().front()};
  Format format = {support, builder, check.getLoc(), {}, {}};
  if (auto place = check.getLoc()->findInstanceOf<FileLineColLoc>())
    format.addText((place.getFilename().getValue() + ":" +
                    Twine(place.getLine()) + ":" + Twine(place.getColumn()) +
                    ": ")
                       .str());
  if (isRelay)
    return {support.getString(builder, check.getLoc(), format.text + "%s"),
            check.getValues().front()};
  format.addText("error: ");
  SmallVector<std::string> pieces = check.getMessagePieces();
  for (auto [piece, value] : llvm::zip(pieces, check.getValues())) {
    format.addText(piece);
    if (isa<VectorType>(value.getType()))
      format.addList(value);
    else
      format.addScalar(value);
  }
  format.addText(pieces.back());
  format.arguments.insert(
      format.arguments.begin(),
      support.getString(builder, check.getLoc(), format.text));
  return format.arguments;
}
