//===- Interface.cpp - What a compiled library offers ---------------------===//

#include "Interface.h"

#include "Dialect/Tir/IR/ElementTypes.h"
#include "Dialect/Tir/IR/Signedness.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::tir;
namespace json = llvm::json;

/// Raise it only for a change that an older reader would misread, and keep
/// reading the older ones. Version 2 has strides and complex numbers, and is
/// written only for those.
static constexpr int64_t kVersion = 2;

std::string tir::toIdentifier(StringRef name) {
  std::string text = name.str();
  for (char &character : text)
    character = llvm::isAlnum(character) ? character : '_';
  return text.empty() || llvm::isDigit(text[0]) ? "_" + text : text;
}

std::string tir::getDefaultPrefix(StringRef path) {
  StringRef stem = llvm::sys::path::filename(path).split('.').first;
  if (stem != "lib")
    stem.consume_front("lib");
  return toIdentifier(stem.empty() || stem == "-" ? "kernel" : stem);
}

Signature Signature::of(func::FuncOp function) {
  Signature signature;
  if (auto attributes = function->getAttrOfType<DictionaryAttr>(kFunctionAttrs))
    if (auto name = attributes.getAs<StringAttr>("global_symbol");
        name && name != function.getName())
      signature.names.push_back(name.str());
  signature.names.push_back(function.getName().str());
  for (BlockArgument argument : function.getArguments())
    signature.arguments.push_back(
        {getBufferName(argument), getDeclaredType(argument),
         isa<BaseMemRefType>(argument.getType()) && mayBeWritten(argument),
         isa<BaseMemRefType>(argument.getType()) &&
             isConstantBuffer(argument)});
  signature.results = getDeclaredType(function).getResults().vec();
  return signature;
}

FailureOr<Interface> Interface::of(ArrayRef<func::FuncOp> functions,
                                   const LibraryOptions &options,
                                   bool isForGpu) {
  Interface interface = {options.prefix, {}, isForGpu};
  if (toIdentifier(options.prefix) != options.prefix)
    return emitError(UnknownLoc::get(functions[0]->getContext()))
           << "the prefix '" << options.prefix << "' is not a C identifier";
  llvm::StringSet<> symbols = {interface.getErrorSymbol()};
  if (isForGpu)
    symbols.insert(interface.getStreamSymbol());
  for (func::FuncOp function : functions) {
    Signature signature = Signature::of(function);
    if (auto more = options.names.find(function.getName().str());
        more != options.names.end())
      signature.names.insert(signature.names.begin(), more->second.begin(),
                             more->second.end());
    signature.symbol = toIdentifier(options.prefix + "_" + signature.names[0]);
    if (!symbols.insert(signature.symbol).second)
      return emitError(function.getLoc())
             << "the library has a symbol '" << signature.symbol
             << "' already; rename this function";
    interface.functions.push_back(std::move(signature));
  }
  return interface;
}

static std::string toJsonText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

std::string Interface::toJson() const {
  int64_t version = 1;
  auto print = [&](Type type) {
    if (!getLayoutWords(type).empty() ||
        getElementRow(type).code == tir_runtime::Complex)
      version = 2;
    return llvm::formatv("{0}", type).str();
  };
  json::Array all;
  for (const Signature &function : functions) {
    json::Array arguments;
    for (const Signature::Argument &argument : function.arguments)
      arguments.push_back(json::Object{{"name", toJsonText(argument.name)},
                                       {"type", print(argument.type)},
                                       {"written", argument.isWritten}});
    all.push_back(json::Object{
        {"names", json::Array(llvm::map_range(function.names, toJsonText))},
        {"symbol", function.symbol},
        {"arguments", std::move(arguments)},
        {"results", json::Array(llvm::map_range(function.results, print))}});
  }
  return llvm::formatv(
      "{0}", json::Value(json::Object{{"version", version},
                                      {"prefix", prefix},
                                      {"device", isForGpu ? "cuda" : "cpu"},
                                      {"functions", std::move(all)}}));
}

static bool readSignature(const json::Value &value, Signature &signature,
                          MLIRContext *context, json::Path path) {
  auto parse = [&](StringRef text, Type &type) {
    ScopedDiagnosticHandler quiet(context, [](Diagnostic &) {});
    type = parseType(text, context);
    return type && isEntryPointType(type);
  };
  json::ObjectMapper object(value, path);
  std::vector<std::string> results;
  if (!object || !object.map("names", signature.names) ||
      !object.map("symbol", signature.symbol) ||
      !object.map("results", results) || signature.names.empty())
    return false;
  const json::Array *arguments = value.getAsObject()->getArray("arguments");
  return arguments &&
         llvm::all_of(*arguments,
                      [&](const json::Value &each) {
                        auto &argument = signature.arguments.emplace_back();
                        json::ObjectMapper fields(each, path);
                        std::string type;
                        return fields && fields.map("name", argument.name) &&
                               fields.map("written", argument.isWritten) &&
                               fields.map("type", type) &&
                               parse(type, argument.type);
                      }) &&
         llvm::all_of(results, [&](StringRef text) {
           return parse(text, signature.results.emplace_back());
         });
}

llvm::Expected<Interface> Interface::fromJson(StringRef text,
                                              MLIRContext *context) {
  auto damaged = [] {
    return llvm::createStringError("its list of functions is damaged");
  };
  std::optional<json::Value> value =
      llvm::expectedToOptional(json::parse(text));
  if (!value)
    return damaged();
  json::Path::Root root;
  json::ObjectMapper object(*value, root);
  Interface interface;
  int64_t version = 0;
  if (!object || !object.map("version", version))
    return damaged();
  if (version > kVersion)
    return llvm::createStringError("it is of format " + Twine(version) +
                                   ", and needs a newer tir-mlir");
  const json::Array *functions = value->getAsObject()->getArray("functions");
  std::string device = "cpu";
  if (!functions || !object.map("prefix", interface.prefix) ||
      !object.mapOptional("device", device) ||
      (device != "cpu" && device != "cuda"))
    return damaged();
  interface.isForGpu = device == "cuda";
  for (const json::Value &function : *functions)
    if (!readSignature(function, interface.functions.emplace_back(), context,
                       root))
      return damaged();
  return interface;
}

SmallVector<int64_t> tir::getLayoutWords(Type type) {
  static_assert(ShapedType::kDynamic == tir_runtime::kDynamic);
  auto buffer = dyn_cast<MemRefType>(type);
  if (!buffer || buffer.getLayout().isIdentity())
    return {};
  auto [words, offset] = buffer.getStridesAndOffset();
  words.insert(words.begin(), offset);
  return words;
}

llvm::FunctionType *tir::getCType(const Signature &signature,
                                  llvm::LLVMContext &context) {
  llvm::Type *pointer = llvm::PointerType::get(context, 0);
  SmallVector<llvm::Type *> types;
  for (const Signature::Argument &argument : signature.arguments) {
    if (isa<BaseMemRefType, ComplexType>(argument.type))
      types.push_back(pointer);
    else if (argument.type.isF32())
      types.push_back(llvm::Type::getFloatTy(context));
    else if (argument.type.isF64())
      types.push_back(llvm::Type::getDoubleTy(context));
    else
      types.push_back(
          llvm::Type::getIntNTy(context, getElementRow(argument.type).bits));
  }
  types.append(signature.results.size(), pointer);
  return llvm::FunctionType::get(llvm::Type::getInt32Ty(context), types,
                                 /*isVarArg=*/false);
}
