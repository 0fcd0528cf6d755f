//===- Entries.cpp - The functions that a host calls ----------------------===//

#include "Entries.h"

#include "Conversion/Foreign/Foreign.h"
#include "Runtime/ElementTypes.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

Type tir::getPlainType(Type type) {
  MLIRContext *context = type.getContext();
  if (isa<shape::ShapeType>(type))
    return shape::getExtentTensorType(context);
  if (isa<shape::SizeType>(type))
    return IndexType::get(context);
  return isa<shape::WitnessType>(type) ? IntegerType::get(context, 1) : type;
}

/// `type`, with the integers that store it in place of a quantized type.
static Type getStoredType(Type type) {
  auto quantized = dyn_cast<quant::QuantizedType>(getElementTypeOrSelf(type));
  if (!quantized || !quantized.getStorageType())
    return type;
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(quantized.getStorageType())
                : quantized.getStorageType();
}

bool tir::isPassable(Type type) {
  type = getStoredType(getPlainType(type));
  if (auto ranked = dyn_cast<RankedTensorType>(type);
      ranked && ranked.getEncoding())
    return false;
  if (auto tensor = dyn_cast<TensorType>(type))
    return isElementType(tensor.getElementType());
  return isEntryPointType(type);
}

/// What is wrong with `type`, which cannot be passed, and what to do.
static std::string explainUnpassable(Type type) {
  auto buffer = dyn_cast<BaseMemRefType>(type);
  if (!isa<TensorType, BaseMemRefType, FloatType, IntegerType, ComplexType>(
          getStoredType(type)))
    return "pass a tensor, a memref, a scalar, a shape or a size";
  if (!isElementType(getElementTypeOrSelf(getStoredType(type)))) {
    auto names = llvm::map_range(tir_runtime::kElementTypes,
                                 [](auto &row) { return StringRef(row.mlir); });
    return "the element types are index, " + llvm::join(names, ", ") +
           "; pass one of those instead";
  }
  if (!buffer)
    return "pass a tensor with no encoding";
  return buffer.getMemorySpace()
             ? "pass a memref with no memory space"
             : "its layout has no strides; pass a strided memref";
}

static LogicalResult checkPassable(FunctionOpInterface function) {
  auto type = cast<FunctionType>(function.getFunctionType());
  for (Type part :
       llvm::concat<const Type>(type.getInputs(), type.getResults()))
    if (!isPassable(part))
      return emitError(function.getLoc())
             << "cannot pass " << part
             << " to or from an entry point: " << explainUnpassable(part);
  return success();
}

static SmallVector<FunctionOpInterface> findDefinitions(ModuleOp module,
                                                        bool onlyPublic) {
  SmallVector<FunctionOpInterface> functions;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (isa<func::FuncOp, shape::FuncOp>(*function) && !function.isExternal() &&
        (function.isPublic() || !onlyPublic))
      functions.push_back(function);
  return functions;
}

OwningOpRef<ModuleOp> tir::unwrapModule(OwningOpRef<ModuleOp> module) {
  while (module && findDefinitions(*module, /*onlyPublic=*/false).empty()) {
    SmallVector<ModuleOp> nested = getNestedModules(*module);
    if (nested.size() != 1)
      break;
    OwningOpRef<ModuleOp> script = extractScript(*module);
    nested.front()->remove();
    module = nested.front();
    if (script)
      module->push_back(script.release());
  }
  return module;
}

FailureOr<std::string> tir::selectEntry(ModuleOp module, StringRef name) {
  auto exported = findDefinitions(module, /*onlyPublic=*/true);
  StringRef wanted = !name.empty()          ? name
                     : exported.size() == 1 ? exported.front().getName()
                                            : "main";
  SmallVector<std::string> others;
  for (auto function : findDefinitions(module, /*onlyPublic=*/false)) {
    if (function.getName() != wanted)
      others.push_back(("\"" + function.getName() + "\"").str());
    else if (failed(checkPassable(function)))
      return failure();
    else
      return wanted.str();
  }
  InFlightDiagnostic error = emitError(module.getLoc());
  if (others.empty())
    return error << "there is no function with a body";
  if (name.empty())
    error << "choose a function with --entry";
  else
    error << "no function is named \"" << name << '"';
  return error << "; there are: " << llvm::join(others, ", ");
}

FailureOr<SmallVector<std::string>> tir::selectEntries(ModuleOp module,
                                                       StringRef name) {
  auto exported = findDefinitions(module, /*onlyPublic=*/true);
  if (!name.empty() || exported.empty()) {
    FailureOr<std::string> one = selectEntry(module, name);
    if (failed(one))
      return failure();
    return SmallVector<std::string>{*one};
  }
  SmallVector<std::string> names;
  for (FunctionOpInterface function : exported) {
    if (failed(checkPassable(function)))
      return failure();
    names.push_back(function.getName().str());
  }
  return names;
}

SmallVector<unsigned> tir::getWrittenArguments(func::FuncOp function) {
  SmallVector<unsigned> written;
  for (BlockArgument argument : function.getArguments())
    if (isa<BaseMemRefType>(argument.getType()) && mayBeWritten(argument))
      written.push_back(argument.getArgNumber());
  return written;
}
