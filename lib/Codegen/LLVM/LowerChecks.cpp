//===- LowerChecks.cpp - Failures as control flow -------------------------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/Common/Marks.h"
#include "Conversion/Foreign/Foreign.h"
#include "Conversion/Foreign/StandIn.h"
#include "Support.h"

#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Gpu.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERCHECKSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The functions that allocate and free, each with the routine that takes its
/// place.
static constexpr std::pair<StringLiteral, StringLiteral> kAllocators[] = {
    {kAllocFunction, "tir.alloc"},
    {kFreeFunction, "tir.free"},
    {kWorkspaceAllocFunction, "tir.workspace.alloc"},
    {kWorkspaceFreeFunction, "tir.workspace.free"}};

/// The routine for `op`, if that is a call of one of those; or else nothing.
static StringRef findAllocator(Operation *op) {
  if (auto call = dyn_cast<LLVM::CallOp>(op))
    for (auto [function, routine] : kAllocators)
      if (call.getCallee() == function)
        return routine;
  return "";
}

namespace {

/// Rewrites the body of a function that has been given a context.
class BodyLowering {
public:
  BodyLowering(Support &support, LLVM::LLVMFuncOp function)
      : support(support), builder(function), function(function),
        context(function.getArguments().back()) {}

  void lowerCheck(CheckOp check) {
    Location loc = check.getLoc();
    Block *onFailure =
        branchAfter(check, check.getCondition(), /*failsIf=*/false);
    builder.setInsertionPoint(onFailure->getTerminator());
    Value place = support.call(builder, loc, "tir.fail", context);
    SmallVector<Value> arguments;
    for (int64_t field : {0, 1})
      arguments.push_back(
          LLVM::ExtractValueOp::create(builder, loc, place, field));
    arguments.append(formatMessage(support, builder, check));
    support.call(builder, loc, "snprintf", arguments);
    check.erase();
  }

  void trackAllocation(LLVM::CallOp call) {
    builder.setInsertionPoint(call);
    Value result = support.call(builder, call.getLoc(), findAllocator(call),
                                {context, call.getArgOperands().front()});
    if (result)
      call.getResult().replaceAllUsesWith(result);
    call.erase();
  }

  void redirect(LLVM::CallOp call, LLVM::LLVMFuncOp callee) {
    call.setCallee(callee.getName());
    call.getCalleeOperandsMutable().append(context);
    call.removeArgAttrsAttr();
    passOnFailure(call);
  }

  /// Looks at the status after each parallel region that may have set it.
  void checkJoins() {
    while (!joins.empty())
      passOnFailure(joins.pop_back_val());
  }

private:
  void passOnFailure(Operation *op) {
    builder.setInsertionPointAfter(op);
    Value hasFailed = support.hasFailed(builder, op->getLoc(), context);
    branchAfter(hasFailed.getDefiningOp(), hasFailed, /*failsIf=*/true);
  }

  /// Leaves the region after `op` if `flag == failsIf`, through the new block
  /// that is returned.
  Block *branchAfter(Operation *op, Value flag, bool failsIf) {
    Location loc = op->getLoc();
    Block *block = op->getBlock();
    Block *rest = block->splitBlock(op->getNextNode());
    Block *onFailure =
        builder.createBlock(block->getParent(), block->getParent()->end());
    leaveRegion(op->getParentOp(), loc);
    builder.setInsertionPointToEnd(block);
    // A failure is rare, and the weights keep its code out of the way.
    constexpr uint32_t kOften = 1U << 20;
    LLVM::CondBrOp::create(
        builder, loc, flag, failsIf ? onFailure : rest, ValueRange(),
        failsIf ? rest : onFailure, ValueRange(),
        failsIf ? std::pair(1U, kOften) : std::pair(kOften, 1U));
    return onFailure;
  }

  void leaveRegion(Operation *owner, Location loc) {
    if (owner == function) {
      SmallVector<Value> results;
      for (Type type : function.getResultTypes())
        results.push_back(LLVM::PoisonOp::create(builder, loc, type));
      LLVM::ReturnOp::create(builder, loc, results);
      return;
    }
    if (isa<omp::LoopNestOp>(owner))
      omp::YieldOp::create(builder, loc);
    else
      omp::TerminatorOp::create(builder, loc);
    // Threads go on to the join: one that left early could miss a barrier.
    Operation *outermost = owner;
    while (outermost->getParentOp() != function)
      outermost = outermost->getParentOp();
    if (seen.insert(outermost).second)
      joins.push_back(outermost);
  }

  Support &support;
  OpBuilder builder;
  LLVM::LLVMFuncOp function;
  Value context;
  SmallVector<Operation *> joins;
  DenseSet<Operation *> seen;
};

} // namespace

static LogicalResult refuseUnlowered(Operation *op) {
  Operation *place = op;
  while (isa<UnknownLoc>(place->getLoc()) && place->getParentOp())
    place = place->getParentOp();
  InFlightDiagnostic error = emitError(place->getLoc())
                             << "'" << op->getName()
                             << "' cannot be lowered to LLVM";
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, op->getOperandTypes());
  auto function = dyn_cast<FunctionOpInterface>(op);
  const Type *odd = llvm::find_if(types, [](Type type) {
    return !LLVM::isCompatibleType(type) &&
           !isa<IndexType, BaseMemRefType>(type);
  });
  if (function || odd != types.end())
    error << " with the type "
          << (function ? function.getFunctionType() : *odd);
  return error
         << "; lower it first, or stop at --tir-to-scf-pipeline and go on "
            "with your own passes";
}

/// Refuses the first op that has no translation to LLVM IR. A foreign one, and
/// the casts around it, are for its own compiler to lower.
static LogicalResult checkLowered(ModuleOp module) {
  Operation *cast = nullptr, *other = nullptr;
  bool hasForeignOps = false;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isStandIn(op) || isForeign(op)) {
      hasForeignOps = true;
      return;
    }
    bool isOnGpu = op->getParentOfType<gpu::GPUModuleOp>() != nullptr;
    if (isa<CheckOp>(op)
            ? op->getParentOfType<LLVM::LLVMFuncOp>() && !isOnGpu
            : isa_and_nonnull<LLVM::LLVMDialect, omp::OpenMPDialect>(
                  op->getDialect()))
      return;
    if (module->hasAttr(Gpu::kAttrName) &&
        (isOnGpu ? op->getName().getDialectNamespace() == "nvvm"
                 : isa<gpu::GPUModuleOp>(op)))
      return;
    // A cast is only a sign of the op beside it.
    Operation *&first = isa<UnrealizedConversionCastOp>(op) ? cast : other;
    first = first ? first : op;
  });
  Operation *left = other || hasForeignOps ? other : cast;
  if (!left)
    return success();
  return refuseUnlowered(left);
}

/// Upstream returns the descriptor of an unranked memref in memory from
/// `malloc`, which it neither checks nor gets by the generic functions.
static void trackDescriptors(LLVM::MemcpyOp copy) {
  auto made = copy.getDst().getDefiningOp<LLVM::CallOp>();
  auto freed = dyn_cast_if_present<LLVM::CallOp>(copy->getNextNode());
  if (freed && freed.getCallee() == "free" &&
      llvm::equal(freed.getArgOperands(), ValueRange(copy.getSrc())))
    freed.setCallee(kFreeFunction);
  if (!made || made.getCallee() != "malloc" ||
      made->getNextNode() != copy.getSrc().getDefiningOp())
    return;
  made.setCallee(kAllocFunction);
  ImplicitLocOpBuilder b(copy.getLoc(), copy);
  Value null = LLVM::ZeroOp::create(b, copy.getDst().getType());
  CheckOp::create(
      b, LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, copy.getDst(), null),
      "there is no memory for the shape of a result", ValueRange());
}

static bool needsContext(Operation *op) {
  return isa<CheckOp>(op) || !findAllocator(op).empty() ||
         op->hasAttr(kEntryPointMark);
}

static bool needsWorkspace(Operation *op) {
  auto call = dyn_cast<LLVM::CallOp>(op);
  return call && (call.getCallee() == kWorkspaceAllocFunction ||
                  call.getCallee() == kWorkspaceFreeFunction);
}

/// The functions that are or hold an op which `matches`, and their callers.
static SetVector<LLVM::LLVMFuncOp>
findFunctionsReaching(ModuleOp module,
                      function_ref<bool(Operation *)> matches) {
  SetVector<LLVM::LLVMFuncOp> users;
  llvm::StringMap<SmallVector<LLVM::LLVMFuncOp>> callers;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    function.walk([&](Operation *op) {
      if (matches(op) && !function.isExternal())
        users.insert(function);
      else if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
        callers[*call.getCallee()].push_back(function);
    });
  }
  for (size_t next = 0; next < users.size(); ++next)
    users.insert_range(callers[LLVM::LLVMFuncOp(users[next]).getName()]);
  return users;
}

/// Moves the body of `function` to a new function that also takes a context.
static LLVM::LLVMFuncOp moveBodyOut(Support &support,
                                    LLVM::LLVMFuncOp function) {
  auto inner = function.cloneWithoutRegions();
  inner.setName((function.getName() + ".body").str());
  inner.setLinkage(LLVM::Linkage::Internal);
  inner->removeAttr(kEntryPointMark);
  inner.getBody().takeBody(function.getBody());
  Block &entry = inner.getBody().front();
  entry.addArgument(LLVM::LLVMPointerType::get(function.getContext()),
                    function.getLoc());
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  attributes.push_back(DictionaryAttr::get(function.getContext()));
  inner.setFunctionType(
      LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                  llvm::to_vector(entry.getArgumentTypes())));
  inner.setAllArgAttrs(attributes);
  support.symbols.insert(inner, function->getIterator());
  return inner;
}

namespace {
struct LowerChecks : tir::impl::LowerChecksPassBase<LowerChecks> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(checkLowered(module)))
      return signalPassFailure();
    module.walk(trackDescriptors);
    Support support(module);
    llvm::MapVector<Operation *, LLVM::LLVMFuncOp> bodies;
    auto workspaceUsers = findFunctionsReaching(module, needsWorkspace);
    for (auto function : findFunctionsReaching(module, needsContext))
      bodies[function] = moveBodyOut(support, function);

    for (auto [outer, inner] : bodies) {
      BodyLowering lowering(support, inner);
      SmallVector<Operation *> ops;
      inner.walk([&](Operation *op) { ops.push_back(op); });
      // Last first, so that each split of a block moves few ops.
      for (Operation *op : llvm::reverse(ops)) {
        auto call = dyn_cast<LLVM::CallOp>(op);
        if (auto check = dyn_cast<CheckOp>(op))
          lowering.lowerCheck(check);
        else if (!findAllocator(op).empty())
          lowering.trackAllocation(call);
        else if (call && call.getCallee())
          if (auto callee =
                  bodies.lookup(support.symbols.lookup(*call.getCallee())))
            lowering.redirect(call, callee);
      }
      lowering.checkJoins();

      auto function = cast<LLVM::LLVMFuncOp>(outer);
      if (function->removeAttr(kEntryPointMark))
        buildEntryPoint(support, function, inner,
                        workspaceUsers.contains(function));
      else
        buildExitingWrapper(support, function, inner,
                            workspaceUsers.contains(function));
    }
    for (StringRef name : llvm::make_first_range(kAllocators))
      if (Operation *unused = support.symbols.lookup(name))
        support.symbols.erase(unused);
    if (support.hasClash)
      signalPassFailure();
  }
};
} // namespace
