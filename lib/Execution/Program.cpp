//===- Program.cpp - A module with a function to call ---------------------===//

#include "Program.h"

#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Shape/Transforms/Passes.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

static func::FuncOp selectEntry(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> exported;
  SmallVector<std::string> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    names.push_back(("\"" + function.getName() + "\"").str());
    if (function.isPublic())
      exported.push_back(function);
  }
  auto entry =
      name.empty() && exported.size() == 1
          ? exported.front()
          : module.lookupSymbol<func::FuncOp>(name.empty() ? "main" : name);
  if (!entry || entry.isExternal()) {
    InFlightDiagnostic error = emitError(module.getLoc());
    if (names.empty())
      error << "there is no function with a body";
    else if (name.empty())
      error << "choose a function with --entry";
    else
      error << "no function is named \"" << name << '"';
    if (!names.empty())
      error << "; there are: " << llvm::join(names, ", ");
    return nullptr;
  }
  return entry;
}

/// The type in which a value of `type` is an array.
static Type getPlainType(Type type) {
  MLIRContext *context = type.getContext();
  if (isa<shape::ShapeType>(type))
    return shape::getExtentTensorType(context);
  if (isa<shape::SizeType>(type))
    return IndexType::get(context);
  return isa<shape::WitnessType>(type) ? IntegerType::get(context, 1) : type;
}

static bool canPass(Type type) {
  type = getPlainType(type);
  if (auto ranked = dyn_cast<RankedTensorType>(type);
      ranked && ranked.getEncoding())
    return false;
  if (auto tensor = dyn_cast<TensorType>(type))
    return isElementType(tensor.getElementType());
  return isEntryPointType(type);
}

static Value fromPlain(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (isa<shape::ShapeType>(type))
    return shape::FromExtentTensorOp::create(builder, value);
  if (isa<shape::SizeType>(type))
    return shape::IndexToSizeOp::create(builder, value);
  if (!isa<shape::WitnessType>(type))
    return value;
  CheckOp::create(builder, value, "a witness argument is false", ValueRange());
  return shape::ConstWitnessOp::create(builder, true);
}

static Value toPlain(ImplicitLocOpBuilder &builder, Value value) {
  Type type = value.getType();
  if (isa<shape::ShapeType>(type))
    return shape::ToExtentTensorOp::create(builder, getPlainType(type), value);
  if (isa<shape::SizeType>(type))
    return shape::SizeToIndexOp::create(builder, value);
  if (!isa<shape::WitnessType>(type))
    return value;
  auto giveTrue = [](OpBuilder &inner, Location loc) -> SmallVector<Value, 2> {
    return {arith::ConstantIntOp::create(inner, loc, 1, 1)};
  };
  return shape::AssumingOp::create(builder, value, giveTrue).getResult(0);
}

/// Puts a function on arrays in the place of one on shapes. An array holds no
/// error value, so one that is returned fails the call.
static void hideShapeTypes(func::FuncOp function) {
  ImplicitLocOpBuilder builder(function.getLoc(), function);
  FunctionType type = builder.getFunctionType(
      llvm::map_to_vector(function.getArgumentTypes(), getPlainType),
      llvm::map_to_vector(function.getResultTypes(), getPlainType));
  if (type == function.getFunctionType())
    return;
  StringAttr name = function.getNameAttr();
  (void)SymbolTable(function->getParentOp()).renameToUnique(function, {});
  auto outer = func::FuncOp::create(builder, name, type);
  builder.setInsertionPointToStart(outer.addEntryBlock());
  SmallVector<Value> arguments, results;
  for (auto [plain, own] :
       llvm::zip_equal(outer.getArguments(), function.getArguments())) {
    plain.setLoc(own.getLoc());
    builder.setLoc(own.getLoc());
    arguments.push_back(fromPlain(builder, plain, own.getType()));
  }
  builder.setLoc(function.getLoc());
  for (Value result :
       func::CallOp::create(builder, function, arguments).getResults())
    results.push_back(toPlain(builder, result));
  func::ReturnOp::create(builder, results);
  function.setPrivate();
}

static void convertFunctions(ModuleOp module) {
  module.getContext()->loadDialect<func::FuncDialect, TirDialect>();
  lowerShapeFunctions(module);
}

LogicalResult tir::prepareModule(ModuleOp module,
                                 const PrepareOptions &options) {
  convertFunctions(module);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (function.isPublic() && !function.isExternal() &&
        llvm::all_of(function.getArgumentTypes(), canPass) &&
        llvm::all_of(function.getResultTypes(), canPass))
      hideShapeTypes(function);
  PassManager passes(module.getContext());
  buildPreparePipeline(passes, options);
  return passes.run(module);
}

LogicalResult tir::applyOwnScript(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addPass(createApplySchedulePass());
  return passes.run(module);
}

static LogicalResult checkPassable(func::FuncOp function) {
  FunctionType type = function.getFunctionType();
  for (Type part :
       llvm::concat<const Type>(type.getInputs(), type.getResults()))
    if (!canPass(part))
      return emitError(function.getLoc())
             << "cannot pass " << part
             << " to or from an entry point: it takes floats and signless "
             << "integers, tensors of them, memrefs of them with no layout, "
             << "shapes and sizes";
  return success();
}

/// Makes `functions` public, prepares `module`, and finds them again.
static LogicalResult prepareEntries(ModuleOp module,
                                    MutableArrayRef<func::FuncOp> functions,
                                    const PrepareOptions &options) {
  SmallVector<StringAttr> names;
  for (func::FuncOp function : functions) {
    if (!function || failed(checkPassable(function)))
      return failure();
    function.setPublic();
    names.push_back(function.getNameAttr());
  }
  if (failed(prepareModule(module, options)))
    return failure();
  for (auto [function, name] : llvm::zip_equal(functions, names))
    function = module.lookupSymbol<func::FuncOp>(name);
  return success();
}

SmallVector<func::FuncOp> tir::prepareExports(ModuleOp module, StringRef name,
                                              const PrepareOptions &options) {
  convertFunctions(module);
  SmallVector<func::FuncOp> functions;
  for (auto function : module.getOps<func::FuncOp>())
    if (name.empty() && function.isPublic() && !function.isExternal())
      functions.push_back(function);
  if (functions.empty())
    functions.push_back(selectEntry(module, name));
  if (failed(prepareEntries(module, functions, options)))
    return {};
  return functions;
}

SmallVector<unsigned> tir::getWrittenArguments(func::FuncOp function) {
  SmallVector<unsigned> written;
  for (BlockArgument argument : function.getArguments())
    if (isa<BaseMemRefType>(argument.getType()) && mayBeWritten(argument))
      written.push_back(argument.getArgNumber());
  return written;
}

std::optional<Program> Program::prepare(OwningOpRef<ModuleOp> module,
                                        StringRef name,
                                        const PrepareOptions &options) {
  convertFunctions(*module);
  func::FuncOp entry = selectEntry(*module, name);
  if (failed(prepareEntries(*module, entry, options)))
    return std::nullopt;
  return Program{std::move(module), entry, getWrittenArguments(entry)};
}
