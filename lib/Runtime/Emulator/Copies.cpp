//===- Copies.cpp - Copies that end as late as they may -------------------===//

#include "Launch.h"

#include <algorithm>
#include <cstring>

namespace tir_runtime::emulator {

void tirEmulatorStartCopy(int32_t toSite, char *to, int32_t fromSite,
                          const char *from, int32_t bytes, int32_t fromBytes) {
  if (fromBytes < 0 || fromBytes > bytes)
    launch->fail(fromSite, "copies " + std::to_string(fromBytes) +
                               " bytes into " + std::to_string(bytes));
  if (fromBytes > 0)
    launch->watch(fromSite, from, fromBytes, bytes, Use::Read);
  launch->watch(toSite, to, bytes, bytes, Use::Write);
  launch->retime(to, bytes, /*hasEnded=*/false);
  std::memset(to, 0xff, bytes);
  Thread &self = *launch->current;
  self.copies.push_back({to, from, bytes, fromBytes, self.committedGroups});
}

void tirEmulatorCommitCopies() { ++launch->current->committedGroups; }

void tirEmulatorAwaitCopies(int32_t groupsLeft) {
  Thread &self = *launch->current;
  auto end =
      std::find_if(self.copies.begin(), self.copies.end(), [&](Copy &copy) {
        return copy.group >= self.committedGroups - groupsLeft;
      });
  std::for_each(self.copies.begin(), end, [](const Copy &copy) {
    std::fill_n(std::copy_n(copy.from, copy.fromBytes, copy.to),
                copy.bytes - copy.fromBytes, 0);
    launch->retime(copy.to, copy.bytes, /*hasEnded=*/true);
  });
  self.copies.erase(self.copies.begin(), end);
}

} // namespace tir_runtime::emulator
