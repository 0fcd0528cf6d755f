//===- Kernel.h - The steps from bound loops to a launch --------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_GPU_KERNEL_KERNEL_H
#define TIR_LIB_CODEGEN_GPU_KERNEL_KERNEL_H

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Gpu.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tir {

/// Code on its way to `gpu.launch`. It stands in six loops, over the blocks and
/// over the threads, so that the analyses know the range of each index. Once
/// its own bound loops are gone, the body is what one thread runs.
struct Kernel {
  /// Puts new loops of one iteration around `root`.
  static Kernel around(Operation *root);
  /// The kernel whose outermost loop is `loop`.
  static Kernel of(ForOp loop);

  ForOp getOutermost() const { return grid[2]; }
  Block *getBody() const { return ForOp(threads[0]).getBody(); }
  /// Holds the loops over the threads, and in the end the shared buffers.
  Block *getBlockScope() const { return ForOp(grid[0]).getBody(); }
  IndexExpr getThread(unsigned axis) const {
    return IndexExpr(ForOp(threads[axis]).getInductionVar());
  }
  int64_t countThreads(unsigned axis) const {
    return ForOp(threads[axis]).getExtent().getOffset();
  }
  /// The indices that differ between threads.
  SmallVector<Value> getThreadVariables() const;
  /// Two threads in the same iteration of each loop around `op`.
  ThreadPair getThreadsAt(Operation *op) const;
  bool holds(Value value) const {
    return isDefinedIn(value, getOutermost().getBody());
  }
  /// Whether each thread has a `buffer` of its own. Only once `placeBuffers`
  /// has run.
  bool isLocal(Value buffer) const;
  /// Moves what computes `value` to the host, if that can be done.
  bool hoist(Value value) const;
  /// A new temporary at the start of the body, or if shared, of the block.
  AllocBufferOp createBuffer(StringRef name, MemRefType type,
                             Scope scope) const;

  /// By axis: x, y, z.
  std::array<ForOp, 3> grid, threads;
};

/// A set of axes, with bit 0 for x.
using Axes = unsigned;

/// The axis of `loop`, if it is bound to an index of `family`, as "threadIdx".
std::optional<unsigned> getAxis(ForOp loop, StringRef family);

/// Makes `loop` serial. With a `reason`, warns that it does so.
void unbind(ForOp loop, const Twine &reason = {});

/// Gives the plain temporary `alloc` a first dimension, and each access to it
/// the subscript `index` there.
void addDimension(AllocBufferOp alloc, const IndexExpr &size,
                  const IndexExpr &index);

/// The accesses in `op`, without the unknown effects of barriers and the like.
Accesses collectKnownAccesses(Operation *op);

/// An op that passes `test`, of `root` and those in it; or null.
Operation *findInside(Operation *root, function_ref<bool(Operation *)> test);

void eraseDeadOps(Block *block);

template <typename OpTy>
SmallVector<OpTy> collectOps(Block *block) {
  SmallVector<OpTy> ops;
  block->walk<WalkOrder::PreOrder>([&](OpTy op) { ops.push_back(op); });
  return ops;
}

/// Each op comes before those around it, so it may be replaced.
template <typename OpTy>
SmallVector<OpTy> collectOpsBackward(Block *block) {
  SmallVector<OpTy> ops = collectOps<OpTy>(block);
  std::reverse(ops.begin(), ops.end());
  return ops;
}

/// Which values and temporaries in a block depend on some variables.
class Variance {
public:
  /// A buffer that is written in `scope`, and made outside it, counts as
  /// dependent if `countsOuterWrites` is set.
  Variance(Block *scope, ArrayRef<Value> variables, bool countsOuterWrites);

  bool varies(Value value) const;
  bool anyVaries(ValueRange values) const;

private:
  bool spread(Block &block, bool isUnderVaryingControl);

  Block *scope;
  DenseSet<Value> varying;
};

//===----------------------------------------------------------------------===//
// The steps, in their order. One that fails has reported an error. One that
// refuses has not, since the loops can still run in order.
//===----------------------------------------------------------------------===//

/// Gives the loops that are bound to blocks to the grid.
LogicalResult mapBlocks(const Kernel &kernel);

/// Moves each loop over virtual threads in to the statements that need it.
void sinkVirtualThreads(const Kernel &kernel);

/// Shares each tile for the tensor cores among the lanes of a warp.
void distributeWarpTiles(const Kernel &kernel);

inline constexpr StringLiteral kWarpTileMark = "tir.warp_tile";

/// A recognised reduction whose terms come from several threads.
struct ThreadReduction {
  StoreOp update;
  Axes axes;
  /// Set by `splitReduction`: the barrier that holds the place where the
  /// threads join their shares, and each thread's share and total.
  Operation *join = nullptr;
  Value share = nullptr, total = nullptr;
};

/// Finds those. A loop whose reduction cannot be shared out becomes serial.
SmallVector<ThreadReduction> findThreadReductions(const Kernel &kernel);

/// Has each thread reduce a share of its own. Returns the store of the total,
/// which only one of them must run.
StoreOp splitReduction(const Kernel &kernel, ThreadReduction &reduction);

inline constexpr StringLiteral kJoinMark = "tir.join";

struct ThreadMapping {
  SmallVector<ThreadReduction> reductions;
  /// The temporaries of which a block has one, and not each thread.
  SmallVector<AllocBufferOp> common;
  /// Those of them that have grown, to give some threads a part of their own.
  SmallVector<AllocBufferOp> expanded;
};

/// Replaces the loops that are bound to threads by the index of the thread.
FailureOr<ThreadMapping> mapThreads(const Kernel &kernel);

/// A temporary of a thread that is larger than this is global from the start.
inline constexpr int64_t kMaxThreadBytes = 1 << 30;

/// Sets the scope of each temporary to where it will be.
void chooseScopes(const Kernel &kernel, const ThreadMapping &mapping,
                  const Gpu &gpu);

/// Fetches ahead in the loops that ask for it.
void pipelineLoops(const Kernel &kernel);

inline constexpr StringLiteral kAsyncMark = "tir.async";

/// Moves each temporary to the start of its thread, its block or the kernel.
Outcome<> placeBuffers(const Kernel &kernel);

void insertBarriers(const Kernel &kernel);

/// Takes each barrier out of the control flow in which threads may differ.
Outcome<> convergeAtBarriers(const Kernel &kernel);

/// Puts shuffles in the place that `reduction.join` holds.
void emitJoin(const Kernel &kernel, const ThreadReduction &reduction);

/// Puts `ldmatrix` and `mma.sync` in the place of each lane's share of a tile.
void emitWarpTiles(const Kernel &kernel);

/// Unrolls, and leaves as few branches as it can between neighbouring accesses.
void straighten(const Kernel &kernel);

/// Replaces the kernel by a launch; or by two, if one can use wider accesses
/// when the buffers are aligned.
LogicalResult emitLaunches(const Kernel &kernel, const Gpu &gpu);

/// Has the host report the checks that fail in the kernels of `module`.
void reportChecks(ModuleOp module);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_KERNEL_KERNEL_H
