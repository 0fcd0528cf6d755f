//===- Options.cpp - The options of a compile, for Python -----------------===//

#include "Options.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;

Options::Options(Texts given) : texts(std::move(given)) {
  for (const auto &[name, text] : texts) {
    llvm::cl::Option *option = find(name);
    if (!option)
      throw nb::type_error(("there is no option " + name).c_str());
    if (option->addOccurrence(0, name, text))
      throw nb::value_error(("bad value for the option " + name).c_str());
  }
}

/// `texts`, with `changes`. An empty text leaves an option at its default.
static Options::Texts update(Options::Texts texts, const nb::dict &changes) {
  for (auto [key, value] : changes) {
    auto name = nb::cast<std::string>(key);
    llvm::replace(name, '_', '-');
    texts[name] = nb::isinstance<nb::bytes>(value)
                      ? toPath(nb::borrow<nb::bytes>(value))
                      : nb::cast<std::string>(nb::str(value));
    if (texts[name].empty())
      texts.erase(name);
  }
  return texts;
}

static nb::dict toDictionary(const Options &options) {
  nb::dict texts;
  for (const auto &[name, text] : options.texts)
    texts[name.c_str()] = nb::bytes(text.data(), text.size());
  return texts;
}

void python::bindOptions(nb::module_ &module) {
  auto represent = [](const Options &self) {
    return nb::str("CompileOptions(**{!r})").format(toDictionary(self));
  };
  nb::class_<Options>(module, "CompileOptions",
                      "The options of --tir-to-llvm-pipeline, with `_` for "
                      "`-` in their names.")
      .def(
          "__init__",
          [](Options *self, const nb::kwargs &given) {
            new (self) Options(update({}, given));
          },
          nb::sig("def __init__(self, **options: object) -> None"))
      .def(
          "replace",
          [](const Options &self, const nb::kwargs &changes) {
            return Options(update(self.texts, changes));
          },
          nb::sig("def replace(self, **options: object) -> CompileOptions"))
      .def_prop_ro(
          "is_for_cpu",
          [](const Options &self) { return self.target == Target::Cpu; })
      .def(
          "__eq__",
          [](const Options &self, const Options &other) {
            return self.texts == other.texts;
          },
          nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__",
           [](const Options &self) {
             return static_cast<size_t>(llvm::hash_combine_range(self.texts));
           })
      .def("__repr__", represent)
      .def("__getstate__", toDictionary,
           nb::sig("def __getstate__(self) -> dict[str, bytes]"))
      .def(
          "__setstate__",
          [](Options &self, const nb::dict &texts) {
            new (&self) Options(update({}, texts));
          },
          nb::sig(
              "def __setstate__(self, texts: dict[str, bytes], /) -> None"));
}
