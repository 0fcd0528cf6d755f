//===- Wrappers.cpp - The two ways into a function that can fail ----------===//

#include "Support.h"

#include "WideCalls.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
/// A call in a context of its own, and the blocks that follow it.
struct GuardedCall {
  Value context, result;
  Block *onSuccess, *onFailure;
};
} // namespace

static GuardedCall callGuarded(Support &support, OpBuilder &builder,
                               LLVM::LLVMFuncOp inner,
                               SmallVector<Value> arguments,
                               bool needsWorkspace) {
  Location loc = inner.getLoc();
  Region *body = builder.getBlock()->getParent();
  GuardedCall call = {support.createContext(builder, loc), nullptr,
                      &body->emplaceBlock(), &body->emplaceBlock()};
  arguments.push_back(call.context);
  if (needsWorkspace)
    support.call(builder, loc, "tir.workspace.acquire", call.context);
  call.result =
      LLVM::CallOp::create(builder, loc, inner, arguments).getResult();
  if (needsWorkspace)
    support.call(builder, loc, "tir.workspace.release", call.context);
  LLVM::CondBrOp::create(builder, loc,
                         support.hasFailed(builder, loc, call.context),
                         call.onFailure, call.onSuccess);
  return call;
}

void tir::buildExitingWrapper(Support &support, LLVM::LLVMFuncOp function,
                              LLVM::LLVMFuncOp inner, bool needsWorkspace) {
  Location loc = function.getLoc();
  OpBuilder builder(function);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  GuardedCall call =
      callGuarded(support, builder, inner,
                  SmallVector<Value>(function.getArguments()), needsWorkspace);
  builder.setInsertionPointToStart(call.onSuccess);
  LLVM::ReturnOp::create(builder, loc, call.result);
  builder.setInsertionPointToStart(call.onFailure);
  support.call(builder, loc, "tir.exit", call.context);
  LLVM::UnreachableOp::create(builder, loc);
}

/// Appends the scalars in `value`, which is a scalar or an aggregate.
static void flatten(OpBuilder &builder, Value value,
                    SmallVectorImpl<Value> &scalars) {
  int64_t size = 0;
  if (auto record = dyn_cast<LLVM::LLVMStructType>(value.getType()))
    size = static_cast<int64_t>(record.getBody().size());
  else if (auto array = dyn_cast<LLVM::LLVMArrayType>(value.getType()))
    size = static_cast<int64_t>(array.getNumElements());
  else
    scalars.push_back(value);
  for (int64_t position : llvm::seq(size))
    flatten(
        builder,
        LLVM::ExtractValueOp::create(builder, value.getLoc(), value, position),
        scalars);
}

void tir::buildEntryPoint(Support &support, LLVM::LLVMFuncOp function,
                          LLVM::LLVMFuncOp inner, bool needsWorkspace) {
  Location loc = function.getLoc();
  OpBuilder builder(function);
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  ArrayRef<Type> parameters = function.getArgumentTypes();
  function.setFunctionType(
      LLVM::LLVMFunctionType::get(builder.getI32Type(), {pointer, pointer}));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  int32_t numSlots = 0;
  auto takeSlot = [&]() -> Value {
    return LLVM::GEPOp::create(builder, loc, pointer, builder.getI64Type(),
                               function.getArgument(0),
                               ArrayRef<LLVM::GEPArg>(numSlots++));
  };
  auto leave = [&](int64_t status) {
    LLVM::ReturnOp::create(builder, loc,
                           Value(LLVM::ConstantOp::create(
                               builder, loc, builder.getI32Type(), status)));
  };

  SmallVector<Value> arguments, results;
  for (Type type : parameters)
    arguments.push_back(LLVM::LoadOp::create(builder, loc, type, takeSlot()));
  GuardedCall call =
      callGuarded(support, builder, inner, arguments, needsWorkspace);

  builder.setInsertionPointToStart(call.onSuccess);
  if (call.result)
    flatten(builder, call.result, results);
  for (Value result : results)
    LLVM::StoreOp::create(builder, loc, result, takeSlot());
  leave(0);
  if (static_cast<unsigned>(numSlots) > kMostNarrowScalars)
    function.setPassthroughAttr(builder.getStrArrayAttr({kWideEntryAttr}));

  builder.setInsertionPointToStart(call.onFailure);
  if (support.symbols.lookup(kGpuEndFunction))
    support.call(builder, loc, "tirGpuAbandon", {});
  support.call(builder, loc, "tir.unwind",
               {call.context, function.getArgument(1)});
  leave(1);
}
