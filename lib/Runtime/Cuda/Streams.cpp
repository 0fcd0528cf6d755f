//===- Streams.cpp - Waiting for the GPU, and timing it -------------------===//

#include "Driver.h"

namespace tir_runtime::cuda {

Problem synchronize() {
  Session session("", getQueue());
  session.call(driver.cuStreamSynchronize, session.stream);
  return session.finish();
}

Problem tirCudaWait() { return synchronize(); }

Problem orderAfter(const Queue &first, void *next) {
  if (first.stream == next)
    return nullptr;
  Session session("", first);
  if (Handle event = nullptr;
      session.call(driver.cuEventCreate, &event, kEventWithoutTiming)) {
    session.call(driver.cuEventRecord, event, first.stream);
    session.call(driver.cuStreamWaitEvent, next, event, 0);
    session.cleanUp(driver.cuEventDestroy, event);
  }
  return session.finish();
}

Problem time(Problem (*work)(void *), void *argument, double &seconds) {
  Session session("", getQueue());
  Handle start = nullptr, stop = nullptr;
  float milliseconds = 0;
  session.call(driver.cuEventCreate, &start, 0);
  session.call(driver.cuEventCreate, &stop, 0);
  if (session.call(driver.cuEventRecord, start, session.stream))
    session.problem = work(argument);
  session.call(driver.cuEventRecord, stop, session.stream);
  session.call(driver.cuEventSynchronize, stop);
  session.call(driver.cuEventElapsedTime, &milliseconds, start, stop);
  if (start)
    session.cleanUp(driver.cuEventDestroy, start);
  if (stop)
    session.cleanUp(driver.cuEventDestroy, stop);
  seconds = milliseconds * 1e-3;
  return session.finish();
}

} // namespace tir_runtime::cuda
