//===- Attributes.cpp - Reading and verifying `tir.*` attributes ----------===//

#include "tir/Dialect/Tir/IR/Attributes.h"

#include "AttributeTable.h"
#include "Signedness.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

Attribute tir::getAnnotation(Operation *op, StringRef key) {
  auto annotations = op->getAttrOfType<DictionaryAttr>(kAnnotationsAttr);
  return annotations ? annotations.get(key) : nullptr;
}

Attribute tir::getArgumentAttr(Value value, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !argument.getOwner()->getParent() ||
      !argument.getOwner()->isEntryBlock())
    return nullptr;
  auto function = dyn_cast_if_present<FunctionOpInterface>(
      argument.getOwner()->getParentOp());
  // The block of a `gpu.func` has further arguments, for its own memory.
  return function && argument.getArgNumber() < function.getNumArguments()
             ? function.getArgAttr(argument.getArgNumber(), name)
             : nullptr;
}

static LogicalResult refuseUnknownAttribute(Location loc, StringRef name) {
  InFlightDiagnostic error = emitError(loc)
                             << "unknown attribute '" << name << "'";
  constexpr unsigned kMostTypos = 2;
  for (const AttributeDeclaration &other : getAttributeDeclarations())
    if (other.name.edit_distance(name, true, kMostTypos) <= kMostTypos)
      return error << "; did you mean '" << other.name << "'?";
  return error;
}

/// `attribute` stands on a `kind` of thing, which is called `what`. `type` is
/// the type of that, if it has one.
static LogicalResult verifyDeclared(Location loc, NamedAttribute attribute,
                                    StringRef kind, StringRef what, Type type) {
  StringRef name = attribute.getName();
  const AttributeDeclaration *declared = findAttributeDeclaration(name);
  if (!declared)
    return refuseUnknownAttribute(loc, name);
  if (llvm::none_of(llvm::split(declared->places, ", "), [&](StringRef place) {
        return place == kind || place == what;
      }))
    return emitError(loc) << "'" << name << "' cannot stand on this " << what
                          << "; it belongs on: " << declared->places;
  if (!declared->form.fits(attribute.getValue()))
    return emitError(loc) << "'" << name << "' takes "
                          << declared->form.description << ", and has "
                          << attribute.getValue();
  // A memref that has become a descriptor keeps its attributes for a while.
  if (name != kUnsignedAttr || !type || isa<LLVM::LLVMStructType>(type))
    return success();
  Type element = getElementTypeOrSelf(type);
  if (!element.isSignlessInteger() || element.isInteger(1))
    return emitError(loc) << "'" << name << "' is for signless integers of "
                          << "more than one bit, not for " << type;
  return success();
}

LogicalResult TirDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  StringRef kind = op->hasTrait<OpTrait::SymbolTable>() ? "module"
                   : isa<FunctionOpInterface>(op)       ? "function"
                                                        : "op";
  return verifyDeclared(op->getLoc(), attribute, kind,
                        op->getName().getStringRef(),
                        op->getNumResults() ? op->getResultTypes()[0] : Type());
}

LogicalResult TirDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned position,
                                                   NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return verifyOperationAttribute(op, attribute);
  // The body is not verified yet, and may lack the argument.
  bool hasValue =
      !function.isExternal() && position < function.front().getNumArguments();
  return verifyDeclared(
      hasValue ? function.getArgument(position).getLoc() : op->getLoc(),
      attribute, "argument", "argument", function.getArgumentTypes()[position]);
}

LogicalResult TirDialect::verifyRegionResultAttribute(
    Operation *op, unsigned, unsigned position, NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return verifyOperationAttribute(op, attribute);
  return verifyDeclared(op->getLoc(), attribute, "result", "result",
                        function.getResultTypes()[position]);
}
