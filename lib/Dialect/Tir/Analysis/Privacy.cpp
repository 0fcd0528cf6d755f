//===- Privacy.cpp - Temporaries that belong to one iteration -------------===//

#include "Privacy.h"

#include "Coverage.h"
#include "IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;

/// How many of `loops`, from the outside, carry no write to `read`. `scope` is
/// the block that allocates the buffer.
static size_t countLoopsWithoutFlow(const Access &read,
                                    ArrayRef<Access> accesses,
                                    ArrayRef<ForOp> loops, Block *scope) {
  Aliasing aliasing;
  for (auto [depth, loop] : llvm::enumerate(loops)) {
    // Any other op around the loop may run it again, and carry a value itself.
    for (Block *block = loop->getBlock(); block != scope;
         block = block->getParentOp()->getBlock())
      if (!isa<ForOp, BlockOp, InitOp, IfOp, scf::IfOp>(block->getParentOp()))
        return depth;
    for (const Access &write : accesses)
      if (write.isWrite && findCarriedDependence(aliasing, write, read, loop))
        return depth;
  }
  return loops.size();
}

ForOp tir::findPrivateLoop(AllocBufferOp alloc) {
  if (!isPlainTemporary(alloc))
    return nullptr;
  Accesses accesses = collectAccessesTo(alloc);
  if (accesses.empty())
    return nullptr;
  SmallVector<ForOp> loops;
  for (const Domain::Loop &loop : accesses.front().domain.loops)
    if (variesIn(loop.variable, alloc->getBlock()) &&
        accesses.back().domain.findLoop(loop.variable))
      loops.push_back(loop.op);

  // No value flows to a read if earlier iterations write elsewhere, or if its
  // own iteration overwrites what they left.
  for (const Access &read : accesses) {
    if (read.isWrite)
      continue;
    size_t safe =
        countLoopsWithoutFlow(read, accesses, loops, alloc->getBlock());
    while (loops.size() > safe &&
           !isWrittenEarlier(read, accesses, loops.back().getBody()))
      loops.pop_back();
  }
  return loops.empty() ? nullptr : loops.back();
}
