//===- Lowering.h - What the lowering passes share --------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_TRANSFORMS_LOWERING_H
#define TIR_LIB_DIALECT_TIR_TRANSFORMS_LOWERING_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/Builders.h"

namespace mlir::memref {
class AllocaOp;
} // namespace mlir::memref

namespace mlir::tir {

/// On a `tir.alloc_buffer`: the entries of `kAlignKey` that are about it.
inline constexpr StringLiteral kAlignmentsMark = "tir.alignments";

//===----------------------------------------------------------------------===//
// IndexCode.cpp
//===----------------------------------------------------------------------===//

/// `expr` with the sizes of buffers as values that are available at `point`.
IndexExpr toStorable(const IndexExpr &expr, Operation *point);

/// The value of `expr`, computed just before `point`.
Value toValue(const IndexExpr &expr, Operation *point);

/// Whether `expr` is valid, and stays so in an affine map. That may take a
/// division apart, and a large factor outside it would then overflow.
bool isRobust(const IndexExpr &expr);

/// Replaces all uses of `variable` by the storable `replacement`.
void replaceVariable(Value variable, const IndexExpr &replacement);

/// Computes index expressions with arith ops, on scalars or on vectors.
struct IndexEmitter {
  OpBuilder &builder;
  Location loc;
  /// `index`, a vector of it, or an integer type that is wide enough.
  Type type;
  /// The value, of that type, of a variable.
  function_ref<Value(Value)> lookUp;

  Value emit(const IndexExpr &expr);
  Value emit(const Condition &condition);
  /// Whether all of `conditions` hold. There must be at least one.
  Value emitAll(ArrayRef<Condition> conditions);

private:
  Value emitConstant(int64_t value);
  Value emitAtom(const Atom &atom);
};

/// Moves all of `body` but its terminator to just before `point`.
void inlineBody(Block *body, Operation *point);

/// Appends copies of the ops of `from` to `to`, with its arguments as they are.
void cloneBody(Block *from, Block *to, IRMapping &mapping);

/// Puts all of `body` under a new `tir.if`, and returns that.
IfOp wrapBody(Block *body, ArrayRef<Condition> conditions,
              bool withElse = false);

/// The outermost of `op` and the loops, blocks and branches around it that
/// `mayLeave` allows. That is never between the bound loops of a kernel.
Operation *climb(Operation *op, function_ref<bool(Operation *)> mayLeave);

/// Counts the ops in `op`, itself included.
size_t countOps(Operation *op);

//===----------------------------------------------------------------------===//
// BoundIndices.cpp and Overflow.cpp
//===----------------------------------------------------------------------===//

/// Has the extents, conditions and divisions under `root`, whose blocks are
/// lowered, mean in 64 bits what they do in ideal integers, or fail the call.
void boundIndices(Operation *root);

/// The value of `expr`, just before `point`, in an integer type that holds it.
Value toWide(const IndexExpr &expr, Operation *point);

class OverflowChecks {
public:
  /// Fails the call before `op`, and outside as many loops as can be, if the
  /// magnitude of the resolved `expr` could reach `limit`.
  void add(Operation *op, const IndexExpr &expr, double limit);

private:
  DenseMap<Operation *, SmallVector<std::pair<IndexExpr, double>>> made;
};

//===----------------------------------------------------------------------===//
// Steps that more than one pass takes
//===----------------------------------------------------------------------===//

/// What --tir-lower-blocks does. It does nothing the second time, so passes
/// that need its output run it themselves.
void lowerBlocks(Operation *root, bool keepBindings = false);

/// Allows the additions into the accumulators of reductions under `root`, and
/// no others, to fuse with a multiply. The sign of that is
/// `fastmath<contract>`.
void allowFusedSums(Operation *root);

/// The operand of the addition or subtraction `op` that is a product to fuse
/// with, or null.
OpOperand *findFusedProduct(Operation *op);

/// Replaces each `memref.dim` of `alloc` by the size, ahead of a change to it.
void foldSizes(AllocBufferOp alloc);

/// What --tir-compact-buffers does, once the blocks are lowered or before.
void compactTemporaries(Operation *root);

/// Threads may have small stacks, and nothing can report running out of one.
inline constexpr int64_t kMaxStackBuffer = int64_t(32) << 10;
inline constexpr int64_t kMaxStackFrame = int64_t(256) << 10;

/// Replaces `stack` by memory that is freed where its block ends, or its
/// function if it is at the start of that.
void moveToHeap(memref::AllocaOp stack);

/// Takes each `memref.alloca` under `root` that could exhaust the stack off it.
void limitStackBuffers(Operation *root);

/// Each memref of unknown rank has a descriptor on the stack. This gives those
/// of a loop's iteration back at its end.
void releaseDescriptors(Operation *root);

/// Which temporaries may be on the stack. Null stands for all.
using StackTest = function_ref<bool(AllocBufferOp)>;

/// What --tir-allocate-buffers does to `tir.alloc_buffer`.
void allocateTemporaries(Operation *root, StackTest mayUseStack = nullptr);

/// All that it does, once the blocks are lowered.
void allocateBuffers(Operation *root, StackTest mayUseStack = nullptr);

/// What --tir-lower-intrinsics does.
void lowerIntrinsics(Operation *root);

/// Replaces the unrolled loops under `root` by copies of their bodies.
void unrollLoops(Operation *root);

/// How many of the widest elements that `loop` touches fit in `vectorBits`.
int64_t countLanes(ForOp loop, unsigned vectorBits);

/// Makes `loop` run its iterations `[begin, end)`.
void setRange(ForOp loop, const IndexExpr &begin, const IndexExpr &end);

/// On a `tir.store` under a mask: the lanes that are off stand for elements
/// that nothing writes, so it may write them too.
inline constexpr StringLiteral kSpareLanesMark = "tir.spare_lanes";

/// Finds those stores under `root`.
void markSpareLanes(Operation *root);

/// Turns each vectorized loop of dynamic extent into a loop over vectors of
/// `vectorBits`.
void stripMineVectorLoops(Operation *root, unsigned vectorBits);

/// Removes the guards and loops under `root` that the context settles, and
/// those that are empty. Slower and stronger if `useSolver` is set.
void simplifyGuards(Operation *root, bool useSolver);

/// The branch that holds all that `body` does, or null.
IfOp getOnlyBranch(Block *body);

/// Moves guards out of the loops under `root`, or into their bounds.
void splitAtGuards(Operation *root);

/// Moves out only those that use no loop, before versions of a loop hide them.
/// One may be all that keeps a fused loop of two negative extents from running.
void hoistLooplessGuards(Operation *root);

bool isKernelCall(Operation *op);

/// Whether `op` is a parallel loop that is inside no other.
bool hasThreads(Operation *op);

/// Whether `loop` is short and fixed, so that it is best kept free of guards
/// rather than given variable bounds.
bool isTileLoop(ForOp loop);

/// Whether all loops inside `loop` are tile loops.
bool isHotLoop(ForOp loop);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_TRANSFORMS_LOWERING_H
