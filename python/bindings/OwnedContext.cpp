//===- OwnedContext.cpp - A context, and its errors as exceptions ---------===//

#include "OwnedContext.h"

#include "Driver/Compile.h"
#include "Execution/IntrinsicRunner.h"
#include "Support/Source.h"
#include "tir/InitAll.h"

#include "mlir/Bytecode/BytecodeWriter.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;

static const DialectRegistry &getRegistry() {
  static const DialectRegistry registry = [] {
    DialectRegistry all;
    tir::registerAllDialects(all);
    registerIntrinsicRunner(all);
    registerPassesForScripts();
    return all;
  }();
  return registry;
}

OwnedContext::OwnedContext(const char *errorName)
    : context(getRegistry(), MLIRContext::Threading::DISABLED),
      errorName(errorName) {
  context.printOpOnDiagnostic(false);
  // They are refused later, with a message that says what to do.
  context.allowUnregisteredDialects();
  auto record = [this](Diagnostic &diagnostic) {
    static constexpr StringLiteral kNames[] = {"note", "warning", "error",
                                               "remark"};
    Message &message = messages.emplace_back();
    message.severity = kNames[llvm::to_underlying(diagnostic.getSeverity())];
    message.text = diagnostic.str();
    if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
      std::tie(message.file, message.line, message.column) = std::tuple(
          place.getFilename().str(), place.getLine(), place.getColumn());
  };
  context.getDiagEngine().registerHandler([record](Diagnostic &diagnostic) {
    record(diagnostic);
    llvm::for_each(diagnostic.getNotes(), record);
  });
}

OwningOpRef<ModuleOp> OwnedContext::open(StringRef contents, StringRef name) {
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> module = loadModule(
      llvm::MemoryBuffer::getMemBufferCopy(contents, name), sources, &context);
  require(success(static_cast<bool>(module)));
  return module;
}

nb::bytes OwnedContext::save(ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  require(writeBytecodeToFile(module, stream));
  return nb::bytes(bytes.data(), bytes.size());
}

nb::list OwnedContext::takeMessages() {
  nb::list list;
  for (const Message &message : std::exchange(messages, {}))
    list.append(nb::make_tuple(message.severity, toPython(message.text),
                               toPython(message.file), message.line,
                               message.column));
  return list;
}

void OwnedContext::raise() {
  nb::object type = nb::module_::import_("tir_mlir.error").attr(errorName);
  nb::object error = type.attr("_from_messages")(takeMessages());
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

void OwnedContext::warn() {
  if (!messages.empty())
    nb::module_::import_("tir_mlir.error").attr("_warn")(takeMessages());
}

void python::raiseAbout(const std::string &context, llvm::Error error) {
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &info) {
    nb::str text = toPython(context + info.message());
    std::error_code code = info.convertToErrorCode();
    if (code.category() == std::generic_category())
      PyErr_SetObject(PyExc_OSError, nb::make_tuple(code.value(), text).ptr());
    else
      PyErr_SetObject(PyExc_ValueError, text.ptr());
  });
  throw nb::python_error();
}

nb::str python::toPython(StringRef text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(
      text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::object python::toPython(Attribute attribute) {
  if (auto text = dyn_cast<StringAttr>(attribute))
    return toPython(text.getValue());
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return nb::bool_(flag.getValue());
  if (isa<UnitAttr>(attribute))
    return nb::bool_(true);
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    if (std::optional<int64_t> value = integer.getValue().trySExtValue())
      return nb::int_(*value);
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return nb::float_(real.getValueAsDouble());
  if (auto numbers = dyn_cast<DenseI64ArrayAttr>(attribute))
    return nb::cast(numbers.asArrayRef().vec());
  if (auto numbers = dyn_cast<DenseF64ArrayAttr>(attribute))
    return nb::cast(numbers.asArrayRef().vec());
  if (auto items = dyn_cast<ArrayAttr>(attribute)) {
    nb::list list;
    for (Attribute item : items)
      list.append(toPython(item));
    return list;
  }
  if (auto entries = dyn_cast<DictionaryAttr>(attribute)) {
    nb::dict dictionary;
    for (NamedAttribute entry : entries)
      dictionary[toPython(entry.getName().getValue())] =
          toPython(entry.getValue());
    return dictionary;
  }
  std::string text;
  llvm::raw_string_ostream(text) << attribute;
  return toPython(text);
}
