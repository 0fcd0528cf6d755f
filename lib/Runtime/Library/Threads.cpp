//===- Threads.cpp - What the environment says of threads -----------------===//

#include "Threads.h"

#include "System.h"

namespace tir_runtime {

static const char *skipBlanks(const char *text) {
  while (*text == ' ' || *text == '\t')
    ++text;
  return text;
}

/// Takes a number, with the blanks around it, if it is at most `most`.
static bool takeNumber(const char *&text, size_t most, size_t &number) {
  const char *start = text = skipBlanks(text);
  for (number = 0; *text >= '0' && *text <= '9' && number <= most; ++text)
    number = 10 * number + (*text - '0');
  bool isValid = text != start && number <= most;
  text = skipBlanks(text);
  return isValid;
}

static unsigned parseThreads(const char *text) {
  size_t first = 0;
  do {
    size_t count = 0;
    if (!takeNumber(text, kMaxThreads, count) || count == 0)
      return 0;
    first = first ? first : count;
  } while (*text++ == ',');
  return text[-1] ? 0 : first;
}

static bool isThreadList(const char *text) { return parseThreads(text) != 0; }

/// As `0 3 4-15:2`, or with commas.
static bool isCpuList(const char *text) {
  constexpr size_t kMostCpus = 1 << 16;
  while (true) {
    size_t low = 0, high = 0, step = 1;
    if (!takeNumber(text, kMostCpus, low))
      return false;
    auto takeAfter = [&](size_t &number) {
      return takeNumber(++text, kMostCpus, number);
    };
    if (*text == '-' && (!takeAfter(high) || high < low ||
                         (*text == ':' && !takeAfter(step)) || step == 0))
      return false;
    if (!*text)
      return true;
    text += *text == ',';
  }
}

static void dropUnless(bool (*isValid)(const char *), const char *name,
                       const char *expected) {
  constexpr int kStandardError = 2;
  const char *value = getenv(name);
  if (!value || isValid(value))
    return;
  if (*skipBlanks(value))
    dprintf(kStandardError, "warning: %s='%s' is ignored: it must be %s\n",
            name, value, expected);
  unsetenv(name);
}

unsigned getThreadsFromEnvironment() {
  const char *value = getenv("OMP_NUM_THREADS");
  return value ? parseThreads(value) : 0;
}

void dropBadThreadSettings() {
  dropUnless(isThreadList, "OMP_NUM_THREADS", "a number from 1 to 1024");
  dropUnless(isCpuList, "GOMP_CPU_AFFINITY", "a list of CPUs, as in 0,2,4-7");
}

} // namespace tir_runtime
