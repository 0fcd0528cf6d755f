//===- HoistConstants.cpp - Doing the work on constants once --------------===//

#include "tir/Codegen/Passes.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tir {
#define GEN_PASS_DEF_HOISTCONSTANTSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Larger buffers would not be in reach of the code.
static constexpr int64_t kMaxStaticBytes = int64_t(1) << 30;

/// Whether `op` touches only the buffers that it is given, and is proved to end
/// well, since others may be waiting for it.
static bool canRunOnce(Operation *op) {
  WalkResult result = op->walk([](Operation *inner) {
    for (Value made : inner->getResults())
      if (isa<BaseMemRefType>(made.getType()) && getRootBuffer(made) == made &&
          !isConstantGlobal(made))
        return WalkResult::interrupt();
    bool isSafe = getBufferOperand(inner)
                      ? staysInBounds(collectAccesses(inner).front())
                      : isa<ForOp, BlockOp, InitOp, IfOp, scf::IfOp>(inner) ||
                            isPure(inner);
    return isSafe ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

namespace {
class Hoisting {
public:
  explicit Hoisting(ModuleOp module) : module(module), symbols(module) {
    module.walk([&](func::CallOp call) {
      calls[call.getCalleeAttr().getAttr()].push_back(call);
    });
  }

  void run() {
    for (auto kernel : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (kernel->hasAttr(kKernelAttr) && kernel.isPrivate())
        for (ForOp nest : llvm::to_vector(kernel.getOps<ForOp>()))
          splitOff(kernel, nest);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      hoistCalls(function);
  }

private:
  /// If `nest` makes a temporary of `kernel` from its constant arguments, makes
  /// it a kernel of its own, which the callers call first.
  void splitOff(func::FuncOp kernel, ForOp nest) {
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(nest.getRegion(), nest.getRegion(), captured);
    SmallVector<Value> inputs, numbers;
    AllocBufferOp output;
    for (Value value : captured) {
      if (matchPattern(value, m_Constant()))
        numbers.push_back(value);
      else if (getArgumentAttr(value, kConstantAttr) && !mayBeWritten(value))
        inputs.push_back(value);
      else if (output || !value.getDefiningOp<AllocBufferOp>())
        return;
      else
        output = value.getDefiningOp<AllocBufferOp>();
    }
    if (!output || inputs.empty() || !nest.getSymbols().empty() ||
        !output.getType().hasStaticShape() || !isPlainTemporary(output) ||
        !canRunOnce(nest) ||
        llvm::any_of(collectAccessesTo(output), [&](const Access &access) {
          return access.isWrite != nest->isAncestor(access.op);
        }))
      return;

    ImplicitLocOpBuilder b(nest.getLoc(), kernel.getContext());
    SmallVector<Value> arguments = inputs;
    arguments.push_back(output);
    auto packer = func::FuncOp::create(
        b, (kernel.getName() + "_pack").str(),
        b.getFunctionType(ValueRange(arguments).getTypes(), {}));
    packer.setPrivate();
    packer->setAttr(kKernelAttr, b.getStringAttr(""));
    symbols.insert(packer, kernel->getIterator());
    b.setInsertionPointToStart(packer.addEntryBlock());
    IRMapping mapping;
    mapping.map(arguments, packer.getArguments());
    for (Value number : numbers)
      b.clone(*number.getDefiningOp(), mapping);
    b.clone(*nest, mapping);
    func::ReturnOp::create(b);
    nest.erase();

    for (func::CallOp call : calls[kernel.getNameAttr()]) {
      b.setInsertionPoint(call);
      SmallVector<Value> operands = llvm::map_to_vector(inputs, [&](Value v) {
        return call.getOperand(cast<BlockArgument>(v).getArgNumber());
      });
      operands.push_back(b.clone(*output)->getResult(0));
      func::CallOp::create(b, packer, operands);
      call.getOperandsMutable().append(operands.back());
    }
    (void)kernel.insertArgument(kernel.getNumArguments(), output.getType(), {},
                                output.getLoc());
    output.replaceAllUsesWith(kernel.getArguments().back());
    output.erase();
  }

  /// Whether `call` is the only writer of some temporaries, which it computes
  /// from constants.
  bool isConstant(func::CallOp call) {
    auto kernel = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!kernel || !kernel->hasAttr(kKernelAttr) || kernel.isExternal() ||
        call.getNumResults() != 0)
      return false;
    int64_t bytes = staticBytes;
    for (auto [operand, argument] :
         llvm::zip_equal(call.getOperands(), kernel.getArguments())) {
      if (!isa<MemRefType>(operand.getType()))
        return false;
      if (!mayBeWritten(argument)) {
        Value root = getRootBuffer(operand);
        if (!(isConstantBuffer(root) || hoisted.contains(root)) ||
            !isStaticView(operand))
          return false;
        continue;
      }
      auto alloc = operand.getDefiningOp<AllocBufferOp>();
      if (!alloc || !alloc.getType().hasStaticShape() ||
          llvm::any_of(operand.getUses(), [&](OpOperand &use) {
            return use.getOwner() != call && mayWrite(use);
          }))
        return false;
      bytes += alloc.getType().getNumElements() *
               getStorageBytes(alloc.getType().getElementType()).value_or(1);
    }
    if (bytes > kMaxStaticBytes ||
        !llvm::all_of(llvm::make_pointer_range(kernel.getOps()), canRunOnce))
      return false;
    staticBytes = bytes;
    return true;
  }

  static bool isStaticView(Value buffer) {
    Operation *op = buffer.getDefiningOp();
    return !op || op->getNumOperands() == 0 ||
           (op->getNumOperands() == 1 && isStaticView(op->getOperand(0)));
  }

  bool mayWrite(OpOperand &use) {
    auto call = dyn_cast<func::CallOp>(use.getOwner());
    auto callee =
        call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
    if (!callee || callee.isExternal() || call.getNumResults() != 0)
      return !isa<LoadOp, memref::DimOp>(use.getOwner());
    return mayBeWritten(callee.getArgument(use.getOperandNumber()));
  }

  /// A new global, and its value at the builder's place.
  Value createGlobal(ImplicitLocOpBuilder &b, func::FuncOp function,
                     StringRef name, MemRefType type, Attribute initial) {
    constexpr int64_t kAlignment = 64;
    OpBuilder detached(b.getContext());
    auto global = memref::GlobalOp::create(
        detached, b.getLoc(), (function.getName() + "." + name).str(),
        b.getStringAttr("private"), type, initial, /*constant=*/false,
        b.getI64IntegerAttr(kAlignment));
    return memref::GetGlobalOp::create(
        b, type, symbols.insert(global, function->getIterator()));
  }

  /// Returns a branch at the start of `function` that only its first call
  /// takes. Other threads wait for the end of it.
  scf::IfOp createOnce(func::FuncOp function) {
    enum State : uint8_t { New, Busy, Ready };
    auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                &function.front());
    Value state = createGlobal(
        b, function, "state", MemRefType::get({}, b.getI32Type()),
        DenseElementsAttr::get(RankedTensorType::get({}, b.getI32Type()), 0));
    auto number = [&](State value) -> Value {
      return arith::ConstantIntOp::create(b, value, 32);
    };
    auto raiseTo = [&](State value) -> Value {
      return memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::maxs,
                                         number(value), state, ValueRange());
    };
    auto is = [&](Value value, State wanted) -> Value {
      return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, value,
                                   number(wanted));
    };
    auto wait = scf::WhileOp::create(b, b.getI32Type(), ValueRange());
    b.createBlock(&wait.getBefore());
    Value before = raiseTo(Busy);
    scf::ConditionOp::create(b, is(before, Busy), before);
    b.createBlock(&wait.getAfter(), {}, b.getI32Type(), b.getLoc());
    scf::YieldOp::create(b);

    b.setInsertionPointAfter(wait);
    auto once = scf::IfOp::create(b, is(wait.getResult(0), New));
    b.setInsertionPointToStart(once.thenBlock());
    raiseTo(Ready);
    return once;
  }

  static Value copyView(OpBuilder &builder, Value buffer) {
    IRMapping mapping;
    Operation *op = buffer.getDefiningOp();
    if (!op)
      return buffer;
    for (Value source : op->getOperands())
      mapping.map(source, copyView(builder, source));
    return builder.clone(*op, mapping)->getResult(0);
  }

  void hoistCalls(func::FuncOp function) {
    Operation *end = nullptr;
    function.walk([&](func::CallOp call) {
      if (!isConstant(call))
        return;
      if (!end)
        end = &createOnce(function).thenBlock()->front();
      for (Value operand : call.getOperands()) {
        auto alloc = operand.getDefiningOp<AllocBufferOp>();
        if (!alloc)
          continue;
        ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
        Value global = createGlobal(b, function, alloc.getBufferName(),
                                    alloc.getType(), b.getUnitAttr());
        hoisted.insert(global);
        alloc.replaceAllUsesWith(global);
        alloc.erase();
      }
      OpBuilder builder(end);
      for (OpOperand &operand : call->getOpOperands())
        operand.set(copyView(builder, operand.get()));
      call->moveBefore(end);
    });
  }

  ModuleOp module;
  SymbolTable symbols;
  DenseMap<StringAttr, SmallVector<func::CallOp>> calls;
  DenseSet<Value> hoisted;
  int64_t staticBytes = 0;
};

struct HoistConstants : tir::impl::HoistConstantsPassBase<HoistConstants> {
  void runOnOperation() override { Hoisting(getOperation()).run(); }
};
} // namespace
