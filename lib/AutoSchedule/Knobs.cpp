//===- Knobs.cpp - The choices that the rules leave open ------------------===//

#include "Knobs.h"

using namespace mlir;
using namespace mlir::tir;

Knob Knobs::choose(StringRef name, int64_t preferred,
                   ArrayRef<int64_t> others) {
  Knob knob = {name.str(), SmallVector<int64_t>(others), preferred};
  knob.candidates.push_back(preferred);
  llvm::sort(knob.candidates);
  knob.candidates.erase(llvm::unique(knob.candidates), knob.candidates.end());
  if (knob.candidates.size() == 1)
    return knob;

  if (auto earlier = llvm::count_if(chosen, [&](const Knob &other) {
        return StringRef(other.name).split('.').first == name;
      }))
    knob.name += "." + std::to_string(earlier + 1);
  if (random) {
    knob.value = knob.candidates[(*random)() % knob.candidates.size()];
  } else if (auto given = values.find(knob.name); given != values.end()) {
    int64_t wanted = std::max<int64_t>(given->second, 0);
    knob.value = *llvm::min_element(knob.candidates, [&](auto lhs, auto rhs) {
      return std::abs(lhs - wanted) < std::abs(rhs - wanted);
    });
  }
  chosen.push_back(knob);
  return knob;
}

SmallVector<int64_t> tir::getNumbersNear(int64_t count, int64_t unit) {
  SmallVector<int64_t> numbers;
  for (int64_t quarters : {1, 2, 3, 6, 8, 16})
    numbers.push_back(llvm::divideCeilSigned(count * quarters, 4) * unit);
  return numbers;
}

SmallVector<int64_t> tir::getShares(int64_t total, int64_t least) {
  constexpr int64_t kMostParts = 1 << 20;
  SmallVector<int64_t> shares = {std::max<int64_t>(total, 1)};
  for (int64_t power = 2; power <= kMostParts; power *= 2)
    for (int64_t parts : {power, power * 3 / 2})
      if (int64_t share = llvm::divideCeilSigned(total, parts);
          share >= std::max<int64_t>(least, 1))
        shares.push_back(share);
  return shares;
}
