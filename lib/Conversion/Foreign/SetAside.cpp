//===- SetAside.cpp - Running passes on our own code only -----------------===//
//
// Most of upstream's passes take a whole module, and cannot be told to leave a
// part of it alone. So that part is taken out while they run.
//
//===----------------------------------------------------------------------===//

#include "SetAside.h"

#include "Foreign.h"
#include "StandIn.h"

#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::tir;

static bool hasBody(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  return function && !function.isExternal();
}

/// The functions whose signatures must stay, since they are used in another way
/// than by a call that could convert its values.
static DenseSet<StringAttr> findPinnedFunctions(ModuleOp module) {
  DenseSet<StringAttr> names;
  module.walk([&](Operation *op) {
    if (isa<func::ConstantOp>(op) || isForeign(op))
      op->getAttrDictionary().walk(
          [&](SymbolRefAttr name) { names.insert(name.getRootReference()); });
  });
  return names;
}

static bool hasTensorsInSignature(func::FuncOp function) {
  return llvm::any_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                               function.getResultTypes()),
                      llvm::IsaPred<TensorType>);
}

/// The ops directly in `module` that passes must not see.
static SetVector<Operation *> findOthers(ModuleOp module,
                                         ArrayRef<std::string> chosen) {
  SetVector<Operation *> others(llvm::from_range, getNestedModules(module));
  SmallVector<Operation *> own;
  DenseSet<StringAttr> pinned = findPinnedFunctions(module);
  // An earlier run has lowered other functions, and added its own helpers.
  bool wasLowered =
      llvm::any_of(module.getOps<LLVM::LLVMFuncOp>(), [](auto function) {
        return function.getName().starts_with("tir.");
      });
  auto isOther = [&](func::FuncOp function) {
    return isLeftAlone(function) ||
           (pinned.contains(function.getSymNameAttr()) &&
            hasTensorsInSignature(function)) ||
           (!chosen.empty() && hasBody(function) && function.isPublic());
  };
  for (Operation &op : *module.getBody()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (function && llvm::is_contained(chosen, function.getName()))
      own.push_back(&op);
    else if (function
                 ? isOther(function)
                 : isForeign(&op) ||
                       (wasLowered && isa<LLVM::LLVMDialect>(op.getDialect())))
      others.insert(&op);
  }
  if (others.empty() && chosen.empty())
    return others;

  // A global, a declaration or a private function goes with its users.
  SymbolTable symbols(module);
  SetVector<Operation *> theirs =
      findReachable(symbols, others.getArrayRef(), [](Operation *op) {
        return !hasBody(op) || cast<func::FuncOp>(op).isPrivate();
      });
  auto isOwnWork = [&](Operation *op) {
    return chosen.empty() && !others.contains(op) &&
           (hasBody(op) || !theirs.contains(op));
  };
  for (Operation &op : *module.getBody())
    if (isOwnWork(&op))
      own.push_back(&op);
  SetVector<Operation *> needed = findReachable(
      symbols, own, [&](Operation *op) { return !others.contains(op); });
  for (Operation &op : *module.getBody())
    if (!needed.contains(&op) && !isModuleOrStep(&op))
      others.insert(&op);
  return others;
}

using IsOther = function_ref<bool(Operation *)>;

static bool isTensorCast(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op) && op->getNumOperands() == 1 &&
         isa<TensorType>(op->getOperand(0).getType());
}

/// Whether `op` only makes a tensor for foreign ops.
static bool leadsTo(Operation *op, IsOther isOther) {
  auto isForOther = [&](Operation *user) {
    for (Operation *scope = user; !isa<func::FuncOp>(scope);
         scope = scope->getParentOp())
      if (isOther(scope))
        return true;
    return leadsTo(user, isOther);
  };
  return (isa<bufferization::ToTensorOp>(op) || isTensorCast(op)) &&
         !op->use_empty() && llvm::all_of(op->getUsers(), isForOther);
}

/// Whether `op` only converts the tensor that a foreign op has made.
static bool comesFrom(Operation *op, IsOther isOther) {
  Operation *source = isa<bufferization::ToBufferOp>(op) || isTensorCast(op)
                          ? op->getOperand(0).getDefiningOp()
                          : nullptr;
  return source && (isOther(source) || comesFrom(source, isOther));
}

static void markOwnedResults(func::FuncOp function, FunctionType old) {
  for (auto [position, type] : llvm::enumerate(function.getResultTypes()))
    if (position < old.getNumResults() && isa<BaseMemRefType>(type) &&
        isa<TensorType>(old.getResult(position)))
      function.setResultAttr(position, kOwnedAttr,
                             UnitAttr::get(function.getContext()));
}

/// Gives `call` the types of its callee.
static void retype(func::CallOp call, func::FuncOp callee) {
  ImplicitLocOpBuilder b(call.getLoc(), call);
  for (auto [operand, type] :
       llvm::zip_equal(call->getOpOperands(), callee.getArgumentTypes()))
    operand.set(crossBoundary(b, operand.get(), type));
  b.setInsertionPointAfter(call);
  for (auto [result, type] :
       llvm::zip_equal(call->getResults(), callee.getResultTypes())) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    Type old = result.getType();
    result.setType(type);
    Value crossed = crossBoundary(b, result, old);
    for (OpOperand *use : uses)
      use->set(crossed);
  }
}

/// Lowers `ops`, which use symbols that are in the LLVM dialect by now.
static LogicalResult lowerUses(ArrayRef<Operation *> ops) {
  if (ops.empty())
    return success();
  MLIRContext *context = ops.front()->getContext();
  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateFuncToLLVMConversionPatterns(types, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addIllegalOp<func::CallOp, func::ConstantOp, memref::GetGlobalOp>();
  return applyPartialConversion(ops, target, std::move(patterns));
}

/// Has each use under `root` fit what its symbol has become.
static LogicalResult mendUses(Operation *root) {
  SymbolTableCollection tables;
  SmallVector<Operation *> lowered;
  root->walk([&](Operation *op) {
    if (!isa<func::CallOp, func::ConstantOp, memref::GetGlobalOp>(op))
      return;
    Operation *symbol =
        tables.lookupNearestSymbolFrom(op, getReferences(op).front());
    if (isa_and_nonnull<LLVM::LLVMFuncOp, LLVM::GlobalOp>(symbol))
      lowered.push_back(op);
    auto call = dyn_cast<func::CallOp>(op);
    if (auto callee = dyn_cast_if_present<func::FuncOp>(symbol);
        call && callee && call.getCalleeType() != callee.getFunctionType())
      retype(call, callee);
  });
  return lowerUses(lowered);
}

namespace {
/// What has been taken out of one module.
class Absent {
public:
  Absent(ModuleOp module, ArrayRef<std::string> chosen) : module(module) {
    SetVector<Operation *> others = findOthers(module, chosen);
    StringAttr following;
    for (Operation &op :
         llvm::make_early_inc_range(llvm::reverse(*module.getBody()))) {
      auto name =
          op.getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
      if (!others.contains(&op)) {
        following = name ? name : following;
        continue;
      }
      if (name)
        names.insert(name);
      if (!op.hasTrait<OpTrait::SymbolTable>())
        used.insert_range(getReferences(&op));
      places.push_back(following);
      op.moveBefore(&held, held.begin());
    }
    for (auto function : module.getOps<func::FuncOp>()) {
      replaceForeignOps(function);
      if (!function.isExternal())
        types.emplace_back(function.getSymNameAttr(),
                           function.getFunctionType());
    }
    // So that no pass takes the users that it sees for all there are.
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal() || !function.isPrivate() ||
          !used.contains(function.getSymNameAttr()))
        continue;
      function.setPublic();
      exposed.push_back(function.getSymNameAttr());
    }
  }

  LogicalResult putBack() {
    if (held.empty() && standIns.empty())
      return success();
    SymbolTable symbols(module);
    for (StringAttr name : exposed)
      if (Operation *function = symbols.lookup(name))
        SymbolTable::setSymbolVisibility(function,
                                         SymbolTable::Visibility::Private);
    for (auto [name, old] : types)
      if (auto function = symbols.lookup<func::FuncOp>(name))
        markOwnedResults(function, old);
    for (StringAttr name : names)
      if (failed(makeRoom(symbols, name)))
        return failure();
    standIns.restore(module);
    for (StringAttr place : llvm::reverse(places)) {
      Operation *next = place ? symbols.lookup(place) : nullptr;
      held.front().moveBefore(module.getBody(), next ? next->getIterator()
                                                     : module.getBody()->end());
    }
    return mendUses(module);
  }

private:
  void replaceForeignOps(func::FuncOp function) {
    auto isOther = [&](Operation *op) {
      return isForeign(op) || (!names.empty() && usesAbsentSymbol(op));
    };
    SmallVector<Operation *> ops;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isOther(op) ? isPlainScalarOp(op)
                      : !leadsTo(op, isOther) && !comesFrom(op, isOther))
        return WalkResult::advance();
      ops.push_back(op);
      return WalkResult::skip();
    });
    for (Operation *op : ops) {
      used.insert_range(getReferences(op));
      standIns.replace(op);
    }
  }

  bool usesAbsentSymbol(Operation *op) const {
    return op->getNumRegions() == 0 &&
           llvm::any_of(getReferences(op),
                        [&](StringAttr name) { return names.contains(name); });
  }

  /// Passes can live with such an op, and may fuse the block that holds it.
  static bool isPlainScalarOp(Operation *op) {
    auto isBuffer = llvm::IsaPred<TensorType, BaseMemRefType>;
    return op->getNumRegions() == 0 && isPure(op) &&
           getReferences(op).empty() &&
           llvm::none_of(op->getOperandTypes(), isBuffer) &&
           llvm::none_of(op->getResultTypes(), isBuffer);
  }

  /// A pass may have given `name` to a symbol of its own.
  LogicalResult makeRoom(SymbolTable &symbols, StringAttr name) {
    Operation *made = symbols.lookup(name);
    if (!made)
      return success();
    auto function = dyn_cast<FunctionOpInterface>(made);
    if (!function || !function.isExternal()) {
      std::string fresh = name.str();
      while (symbols.lookup(fresh) ||
             names.contains(StringAttr::get(name.getContext(), fresh)))
        fresh += '_';
      return symbols.rename(made, fresh);
    }
    // Both mean one function of the C library.
    for (auto [position, op] : llvm::enumerate(held))
      if (auto same = dyn_cast<FunctionOpInterface>(op);
          same && same.getName() == name && same.isExternal()) {
        places.erase(places.end() - 1 - position);
        same.erase();
        return success();
      }
    return emitError(module.getLoc())
           << "the symbol @" << name.getValue()
           << " has the name of a function that the lowered code calls";
  }

  ModuleOp module;
  /// The ops of the module; and from the last back, the symbol after each.
  Block held;
  SmallVector<StringAttr> places;
  /// The symbols that they are.
  SetVector<StringAttr> names;
  /// The symbols that absent ops use, and the private functions among those.
  DenseSet<StringAttr> used;
  SmallVector<StringAttr> exposed;
  /// The functions that stay, as they were.
  SmallVector<std::pair<StringAttr, FunctionType>> types;
  StandIns standIns;
};
} // namespace

static LogicalResult visitModules(ModuleOp module, ArrayRef<std::string> chosen,
                                  function_ref<LogicalResult(ModuleOp)> work) {
  for (ModuleOp inner : getNestedModules(module))
    if (failed(visitModules(inner, chosen, work)))
      return failure();
  auto isChosen = [&](func::FuncOp function) {
    return llvm::is_contained(chosen, function.getName());
  };
  if (!chosen.empty() && llvm::none_of(module.getOps<func::FuncOp>(), isChosen))
    return success();
  Absent absent(module, chosen);
  // After a failure too, or the module would lose what was taken out.
  LogicalResult status = work(module);
  return failed(absent.putBack()) ? failure() : status;
}

LogicalResult tir::withOwnCodeOnly(ModuleOp module,
                                   ArrayRef<std::string> chosen,
                                   function_ref<LogicalResult(ModuleOp)> work) {
  for (const std::string &name : chosen) {
    auto isIt = [&](func::FuncOp function) {
      return function.getName() == name && !function.isExternal()
                 ? WalkResult::interrupt()
                 : WalkResult::skip();
    };
    if (!module.walk<WalkOrder::PreOrder>(isIt).wasInterrupted())
      return emitError(module.getLoc())
             << "no function with a body is named \"" << name << '"';
  }
  return visitModules(module, chosen, work);
}
