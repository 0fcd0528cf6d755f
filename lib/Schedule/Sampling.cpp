//===- Sampling.cpp - Random choices --------------------------------------===//
//
// The standard's distributions differ between libraries, so none is used.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/IR/Limits.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tir;

/// The prime factors of `number`. A large part that resists counts as one.
static SmallVector<int64_t> factorize(int64_t number) {
  constexpr int64_t kMaxTried = 1 << 20;
  SmallVector<int64_t> primes;
  for (int64_t prime = 2; prime <= kMaxTried && prime * prime <= number;
       ++prime)
    for (; number % prime == 0; number /= prime)
      primes.push_back(prime);
  if (number > 1)
    primes.push_back(number);
  return primes;
}

/// Shares the prime factors of `number` out among `factors`, so that each way
/// of doing so is as likely as any other.
static void distribute(Random &random, int64_t number,
                       MutableArrayRef<int64_t> factors) {
  SmallVector<int64_t> primes = factorize(number);
  for (const int64_t *run = primes.begin(); run != primes.end();) {
    // A random order of its copies, and of the borders between the factors.
    int64_t prime = *run;
    uint64_t copies = llvm::count(primes, prime), borders = factors.size() - 1;
    run += copies;
    while (copies > 0) {
      if (random() % (copies + borders) < borders) {
        --borders;
      } else {
        factors[borders] *= prime;
        --copies;
      }
    }
  }
}

Outcome<SmallVector<int64_t>>
tir::samplePerfectTile(Random &random, ForOp loop, int64_t count,
                       int64_t maxInnermost,
                       std::optional<ArrayRef<int64_t>> decision) {
  if (count < 1 || count > limits::kRegionDepth || maxInnermost == 0 ||
      maxInnermost < -1)
    return refuse(loop) << "needs 1 to " << limits::kRegionDepth
                        << " factors, and a limit on the last that is "
                           "positive, or -1 for none";
  if (decision && (static_cast<int64_t>(decision->size()) != count ||
                   llvm::any_of(decision->drop_front(),
                                [](int64_t factor) { return factor < 1; })))
    return refuse(loop) << "needs a decision of " << count
                        << " positive factor(s)";

  int64_t rest = resolve(loop.getExtent()).asConstant().value_or(0);
  SmallVector<int64_t> factors = decision ? SmallVector<int64_t>(*decision)
                                          : SmallVector<int64_t>(count, 1);
  if (rest < 1) {
    factors.front() = kInferredFactor;
  } else if (decision || count == 1) {
    for (int64_t &factor : llvm::reverse(llvm::drop_begin(factors))) {
      factor = std::gcd(factor, rest);
      rest /= factor;
    }
    factors.front() = rest;
  } else if (maxInnermost == -1) {
    distribute(random, rest, factors);
  } else {
    SetVector<int64_t> divisors;
    divisors.insert(1);
    for (int64_t prime : factorize(rest))
      for (size_t i = 0, known = divisors.size(); i < known; ++i)
        if (divisors[i] <= maxInnermost / prime)
          divisors.insert(divisors[i] * prime);
    factors.back() = divisors[random() % divisors.size()];
    distribute(random, rest / factors.back(),
               MutableArrayRef(factors).drop_back());
  }
  return factors;
}

Outcome<int64_t> tir::sampleCategorical(Random &random, Location loc,
                                        ArrayRef<double> weights,
                                        std::optional<int64_t> decision) {
  double total = llvm::sum_of(weights);
  if (!std::isfinite(total) || total <= 0 || *llvm::min_element(weights) < 0)
    return Refusal(loc)
           << "the probabilities must be finite, not negative, and not all 0";
  auto count = static_cast<int64_t>(weights.size());
  if (decision && (*decision < 0 || *decision >= count))
    return Refusal(loc)
           << "the decision is the position of a candidate, from 0 to "
           << count - 1;
  if (decision)
    return *decision;

  double left = std::ldexp(static_cast<double>(random() >> 11), -53) * total;
  int64_t chosen = 0;
  for (int64_t i = 0; i < count && left >= 0; ++i) {
    if (weights[i] > 0)
      chosen = i;
    left -= weights[i];
  }
  return chosen;
}

/// Whether `block` can go to `place`, as a trial on a copy shows.
static bool canGo(BlockOp block, Operation *place) {
  Operation *top = block;
  while (top->getParentOp())
    top = top->getParentOp();
  IRMapping mapping;
  OwningOpRef<Operation *> copy = top->clone(mapping);
  IRRewriter rewriter(block.getContext());
  auto moved = cast<BlockOp>(mapping.lookup(block.getOperation()));
  auto loop = dyn_cast<ForOp>(mapping.lookup(place));
  return !(loop ? computeAt(rewriter, moved, loop)
                : computeInline(rewriter, moved))
              .isRefused();
}

Outcome<ComputeLocation>
tir::sampleComputeLocation(Random &random, BlockOp block,
                           std::optional<int64_t> decision) {
  SmallVector<ComputeLocation> places = {
      {ComputeLocation::kInline, block},
      {ComputeLocation::kRoot, block->getParentOfType<FunctionOpInterface>()}};
  if (Blocks consumers = getConsumers(block); !consumers.empty())
    for (auto [depth, loop] : llvm::enumerate(getLoops(consumers.front())))
      places.push_back({static_cast<int64_t>(depth), loop});
  if (decision) {
    if (*decision < places.front().decision ||
        *decision > places.back().decision)
      return refuse(block) << "needs a decision from -2 to "
                           << places.back().decision;
    return places[*decision - places.front().decision];
  }
  // Staying where it is always works, so this ends.
  while (true) {
    const ComputeLocation *place = places.begin() + random() % places.size();
    if (place->decision == ComputeLocation::kRoot || canGo(block, place->op))
      return *place;
    places.erase(place);
  }
}
