//===- StackBuffers.cpp - What could exhaust the stack --------------------===//

#include "Buffers.h"
#include "Dialect/Tir/Utils/IndexCode.h"

#include "Dialect/Tir/Analysis/IndexValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::tir;

static bool isAtFunctionStart(Operation *op) {
  return isa<func::FuncOp>(op->getParentOp()) && op->getBlock()->isEntryBlock();
}

void tir::moveToHeap(memref::AllocaOp stack) {
  IRRewriter rewriter(stack);
  SmallVector<Operation *> ends = {stack->getBlock()->getTerminator()};
  if (isAtFunctionStart(stack))
    ends = llvm::to_vector_of<Operation *>(
        stack->getParentRegion()->getOps<func::ReturnOp>());
  auto heap = rewriter.replaceOpWithNewOp<memref::AllocOp>(
      stack, stack.getType(), stack.getDynamicSizes(),
      stack.getSymbolOperands(), stack.getAlignmentAttr());
  for (Operation *point : ends) {
    rewriter.setInsertionPoint(point);
    memref::DeallocOp::create(rewriter, heap.getLoc(), heap);
  }
}

/// Whether nothing can use `buffer` once `block` has ended.
static bool staysIn(Value buffer, Block *block) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    return block->findAncestorOpInBlock(*user) &&
           !user->hasTrait<OpTrait::IsTerminator>() &&
           llvm::all_of(user->getResults(), [&](Value result) {
             return !isa<BaseMemRefType>(result.getType()) ||
                    staysIn(result, block);
           });
  });
}

static void limitSize(memref::AllocaOp stack, const IndexExpr &bytes) {
  ImplicitLocOpBuilder b(stack.getLoc(), stack);
  auto branch = IfOp::create(b,
                             Condition::lessEqual(bytes.isValid()
                                                      ? toStorable(bytes, stack)
                                                      : kMaxStackBuffer + 1,
                                                  kMaxStackBuffer),
                             /*withElse=*/true);
  b.setInsertionPointToStart(branch.getElseBlock());
  CheckOp::create(b, arith::ConstantIntOp::create(b, 0, 1),
                  "a stack buffer that outlives its block can have at most " +
                      std::to_string(kMaxStackBuffer) + " bytes",
                  ValueRange());
}

static bool isInKernel(Operation *op) {
  return op->getParentOfType<gpu::LaunchOp>() ||
         op->getParentOfType<gpu::GPUModuleOp>();
}

void tir::limitStackBuffers(Operation *root) {
  DenseMap<Operation *, int64_t> frameBytes;
  root->walk([&](memref::AllocaOp stack) {
    if (isInKernel(stack))
      return;
    Type element = stack.getType().getElementType();
    // No descriptor of a memref that is an element is larger than this guess.
    IndexExpr bytes = 256;
    if (!isa<BaseMemRefType>(element))
      bytes = static_cast<int64_t>(
          DataLayout::closest(stack).getTypeSize(element).getFixedValue());
    for (const IndexExpr &size : getShape(stack))
      bytes = bytes * size;
    int64_t size = bytes.asConstant().value_or(kMaxStackFrame);
    int64_t &frame = frameBytes[stack->getParentOfType<FunctionOpInterface>()];
    bool isSmall = size <= kMaxStackBuffer && frame + size <= kMaxStackFrame;
    if (isSmall && isAtFunctionStart(stack)) {
      frame += size;
    } else if (isSmall && staysIn(stack, stack->getBlock()) &&
               isElementType(element) && stack.getSymbolOperands().empty()) {
      // It then leaves its loops, each run of which would grow the stack.
      IRRewriter(stack).replaceOpWithNewOp<AllocBufferOp>(
          stack, stack.getType(), "stack", Scope::Global,
          stack.getDynamicSizes());
    } else if (isAtFunctionStart(stack) || staysIn(stack, stack->getBlock())) {
      moveToHeap(stack);
    } else if (!isSmall) {
      limitSize(stack, bytes);
    }
  });
}

void tir::releaseDescriptors(Operation *root) {
  auto isUnranked = llvm::IsaPred<UnrankedMemRefType>;
  root->walk([&](Block *body) {
    if (!isa<LoopLikeOpInterface>(body->getParentOp()) ||
        isInKernel(body->getParentOp()) || !body->mightHaveTerminator() ||
        llvm::any_of(body->getTerminator()->getOperandTypes(),
                     llvm::IsaPred<BaseMemRefType>))
      return;
    auto makesOne = [&](Operation *op) {
      return llvm::any_of(op->getResultTypes(), isUnranked)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    if (!body->walk(makesOne).wasInterrupted())
      return;
    auto b =
        ImplicitLocOpBuilder::atBlockBegin(body->getParentOp()->getLoc(), body);
    Value top =
        LLVM::StackSaveOp::create(b, b.getType<LLVM::LLVMPointerType>());
    b.setInsertionPoint(body->getTerminator());
    LLVM::StackRestoreOp::create(b, top);
  });
}
