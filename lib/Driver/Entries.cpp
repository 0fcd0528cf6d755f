//===- Entries.cpp - The functions that a host calls ----------------------===//

#include "Entries.h"

#include "Conversion/Foreign/Foreign.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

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

bool tir::isPassable(Type type) {
  type = getPlainType(type);
  if (auto ranked = dyn_cast<RankedTensorType>(type);
      ranked && ranked.getEncoding())
    return false;
  if (auto tensor = dyn_cast<TensorType>(type))
    return isElementType(tensor.getElementType());
  return isEntryPointType(type);
}

static LogicalResult checkPassable(FunctionOpInterface function) {
  auto type = cast<FunctionType>(function.getFunctionType());
  for (Type part :
       llvm::concat<const Type>(type.getInputs(), type.getResults()))
    if (!isPassable(part))
      return emitError(function.getLoc())
             << "cannot pass " << part
             << " to or from an entry point: it takes scalars of tir's element "
                "types, "
             << "tensors of them, memrefs of them with no layout, shapes and "
                "sizes";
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
