//===- LaneAxes.h - What inlining must leave a contraction ------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_FUSION_LANEAXES_H
#define TIR_LIB_SCHEDULE_FUSION_LANEAXES_H

#include "Fusion.h"

namespace mlir::tir {

/// Whether inlining `map` at `read` would cost the contraction `consumer` an
/// axis for its lanes, as a pack or a slice does. Left as it is, the map is
/// done while the rule packs that operand.
bool takesLanes(StageGraph &graph, const Stage &map, const Stage &consumer,
                const Access &read);

/// Whether `map` repeats its elements along all the axes that make `consumer` a
/// contraction at `read`, as the gradient of a sum does. Inlined, it would
/// leave a reduction that the other rules do far more slowly.
bool takesOperand(const Stage &map, const Stage &consumer, const Access &read);

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_FUSION_LANEAXES_H
