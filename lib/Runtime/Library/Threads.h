//===- Threads.h - What the environment says of threads ---------*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_LIBRARY_THREADS_H
#define TIR_LIB_RUNTIME_LIBRARY_THREADS_H

namespace tir_runtime {

inline constexpr unsigned kMaxThreads = 1024;

/// The first number of `OMP_NUM_THREADS`, which has one for each level of
/// nesting. 0 unless all of them are from 1 to `kMaxThreads`.
unsigned getThreadsFromEnvironment();

/// LLVM's OpenMP aborts or hangs on some values of its variables, when it
/// starts and again in each child of a fork. This takes those out of the
/// environment, with a warning unless they are blank.
void dropBadThreadSettings() asm("tir.drop_bad_thread_settings");

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_LIBRARY_THREADS_H
