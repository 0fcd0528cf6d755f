//===- Traffic.cpp - Counting sectors and bank conflicts ------------------===//

// The nth accesses of the lanes of a warp at one site are one request. Caches
// are not modelled.

#include "Launch.h"

#include <algorithm>

namespace tir_runtime::emulator {

static constexpr uintptr_t kBanks = 32, kBankBytes = 4;

void Launch::addRequest(int32_t site, const char *address, int32_t bytes,
                        bool isShared) {
  requests.resize(std::max<size_t>(requests.size(), site + 1));
  Requests &atSite = requests[site];
  size_t number = atSite.counts[current->getLane()]++;
  if (number == atSite.all.size())
    atSite.all.push_back({isShared, bytes});
  atSite.all[number].addresses[current->getLane()] =
      reinterpret_cast<uintptr_t>(address);
}

/// The pieces of `unit` bytes that `count` lanes from `first` on touch.
static void findPieces(const Request &request, size_t first, size_t count,
                       uintptr_t unit, std::vector<uintptr_t> &pieces) {
  pieces.clear();
  for (size_t lane = first; lane < first + count; ++lane)
    if (uintptr_t address = request.addresses[lane])
      for (uintptr_t piece = address / unit;
           piece * unit < address + request.bytes; ++piece)
        pieces.push_back(piece);
  std::sort(pieces.begin(), pieces.end());
  pieces.erase(std::unique(pieces.begin(), pieces.end()), pieces.end());
}

static void count(const Request &request, Traffic &traffic,
                  std::vector<uintptr_t> &pieces) {
  if (!request.isShared) {
    int64_t unit = request.bytes & -request.bytes;
    findPieces(request, 0, kLanes, unit, pieces);
    traffic.usedBytes += static_cast<int64_t>(pieces.size()) * unit;
    findPieces(request, 0, kLanes, kSectorBytes, pieces);
    traffic.movedSectors += static_cast<int64_t>(pieces.size());
    return;
  }
  ++traffic.sharedRequests;
  // Wide accesses are served for half, or a quarter, of a warp at a time.
  size_t together = request.bytes > 8 ? 8 : request.bytes > 4 ? 16 : kLanes;
  for (size_t first = 0; first < kLanes; first += together) {
    findPieces(request, first, together, kBankBytes, pieces);
    std::array<int64_t, kBanks> words = {};
    for (uintptr_t word : pieces)
      ++words[word % kBanks];
    if (!pieces.empty())
      traffic.bankConflicts +=
          *std::max_element(words.begin(), words.end()) - 1;
  }
}

void Launch::countRequests() {
  std::vector<uintptr_t> pieces;
  for (Requests &atSite : requests) {
    if (atSite.all.empty())
      continue;
    for (const Request &request : atSite.all)
      count(request, traffic, pieces);
    atSite.all.clear();
    atSite.counts = {};
  }
}

} // namespace tir_runtime::emulator
