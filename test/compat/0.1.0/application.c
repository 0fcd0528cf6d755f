// Calls a library made from model.mlir, and prints the first result.

#include "model.h"

#include <stdio.h>

static float x[20][32], w[32][40], v[40][300];

static DLTensor describe(void *data, int64_t *shape) {
  DLTensor tensor = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  return tensor;
}

int main(void) {
  for (int k = 0; k < 40; ++k)
    v[k][0] = (float)k;
  int64_t shapes[][2] = {{20, 32}, {32, 40}, {40, 300}};
  DLTensor first = describe(x, shapes[0]), second = describe(w, shapes[1]),
           third = describe(v, shapes[2]);
  DLManagedTensor *result = NULL;
  if (model_model(&first, &second, &third, &result) != 0)
    return 1;
  printf("%.2f\n", *(float *)result->dl_tensor.data);
  result->deleter(result);
  return model_model(&second, &first, &third, &result) == 0 ||
         !*model_last_error();
}
