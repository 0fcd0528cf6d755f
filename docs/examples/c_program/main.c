// Calls a compiled kernel, rightly and wrongly: `classify [ROUNDS]`.

#include "kernel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { Rows = 5, Features = 7, Classes = 3 };

static float x[Rows][Features], w[Features][Classes];

static DLTensor describe(void *data, int64_t *shape) {
  DLTensor tensor = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  return tensor;
}

static bool isRight(const float *scores, int row) {
  double weights[Classes], total = 0;
  for (int j = 0; j < Classes; ++j) {
    double logit = 0;
    for (int k = 0; k < Features; ++k)
      logit += x[row][k] * w[k][j];
    total += weights[j] = exp(logit);
  }
  for (int j = 0; j < Classes; ++j)
    if (!(fabs(scores[row * Classes + j] - weights[j] / total) < 1e-5))
      return false;
  return true;
}

static bool callRightly(void) {
  int64_t xShape[] = {Rows, Features}, wShape[] = {Features, Classes};
  DLTensor input = describe(x, xShape), weights = describe(w, wShape);
  DLManagedTensor *scores = NULL;
  if (kernel_classify(&input, &weights, &scores) != 0) {
    fprintf(stderr, "%s\n", kernel_last_error());
    return false;
  }
  bool agrees = true;
  for (int row = 0; row < Rows; ++row)
    agrees &= isRight(scores->dl_tensor.data, row);
  scores->deleter(scores);
  return agrees;
}

static bool callWrongly(long mistake) {
  int64_t xShape[] = {Rows, Features}, wShape[] = {Features, Classes};
  DLTensor input = describe(x, xShape), weights = describe(w, wShape);
  if (mistake == 0)
    weights.dtype.bits = 64;
  else if (mistake == 1)
    wShape[0] = Features - 1;
  else
    input.data = NULL;
  DLManagedTensor *scores = NULL;
  return kernel_classify(&input, &weights, &scores) != 0 && !scores;
}

int main(int argc, char **argv) {
  for (int k = 0; k < Features; ++k) {
    for (int i = 0; i < Rows; ++i)
      x[i][k] = sinf((float)(i * Features + k));
    for (int j = 0; j < Classes; ++j)
      w[k][j] = cosf((float)(k * Classes + j));
  }
  long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 3;
  for (long i = 0; i < rounds; ++i) {
    if (!callRightly() || !callWrongly(i % 3))
      return EXIT_FAILURE;
    if (i < 3)
      printf("%s\n", kernel_last_error());
  }
  printf("%ld calls were right, and %ld were refused\n", rounds, rounds);
  return EXIT_SUCCESS;
}
