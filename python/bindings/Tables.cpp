//===- Tables.cpp - The tables of element types and of attributes ---------===//

#include "Dialect/Tir/IR/AttributeTable.h"
#include "Dialect/Tir/IR/ElementTypes.h"
#include "OwnedContext.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;

/// The fields of `tir_mlir._front.dtypes.ElementType`, for each row.
static nb::list describeElementTypes() {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  nb::list rows;
  for (const ElementType &row : tir_runtime::kElementTypes) {
    Type type = parseType(row.mlir, &context);
    if (!type || findElementType(type) != &row)
      throw nb::value_error(
          ("the row of " + Twine(row.name) + " does not agree with MLIR's type")
              .str()
              .c_str());
    nb::dict fields;
    fields["name"] = row.name;
    fields["mlir"] = row.mlir;
    fields["code"] = row.code;
    fields["bits"] = type.isInteger(1) ? 1 : row.bits;
    fields["npy"] = row.npy;
    fields["c"] = row.c;
    if (auto real = dyn_cast<FloatType>(type)) {
      fields["precision"] = real.getFPMantissaWidth();
      fields["greatest"] =
          APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
    }
    rows.append(fields);
  }
  return rows;
}

static nb::list describeAttributes() {
  nb::list rows;
  for (const AttributeDeclaration &row : getAttributeDeclarations()) {
    nb::dict fields;
    fields["name"] = row.name.data();
    fields["holds"] = row.form.description.data();
    fields["places"] = row.places.data();
    fields["is_input"] = row.origin == AttributeDeclaration::Origin::Input;
    fields["summary"] = row.summary.data();
    rows.append(fields);
  }
  return rows;
}

void python::bindTables(nb::module_ &module) {
  module.def("element_types", describeElementTypes);
  module.def("attributes", describeAttributes);
}
