/* Made by tir-mlir, for the CPU x86-64 and x86_64-pc-linux-gnu.
 *
 * A function returns 0 on success. Tensors are dense and row-major, and one
 * that is written overlaps no other. The caller owns each DLManagedTensor that
 * it gets, and frees it with its deleter. Any thread may call at any time. */

#ifndef TIR_LIBRARY_model_H
#define TIR_LIBRARY_model_H

#include <stdbool.h>
#include <stdint.h>

#if !defined(DLPACK_DLPACK_H_) && defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif

/* Without DLPack's own header: as much of its layout as a call needs. */
#if !defined(DLPACK_DLPACK_H_) && !defined(TIR_DLPACK_TYPES)
#define TIR_DLPACK_TYPES
typedef enum { kDLCPU = 1, kDLCUDA = 2 } DLDeviceType;
typedef enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4, kDLBool = 6 } DLDataTypeCode;
typedef struct { DLDeviceType device_type; int32_t device_id; } DLDevice;
typedef struct { uint8_t code, bits; uint16_t lanes; } DLDataType;
typedef struct {
  void *data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;
typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;
#endif

#ifdef __cplusplus
extern "C" {
#endif

int model_model(
    DLTensor * /* arg0: 20 x 32 x f32 */,
    DLTensor * /* arg1: 32 x 40 x f32 */,
    DLTensor * /* arg2: 40 x 300 x f32 */,
    DLManagedTensor ** /* result: 20 x 300 x f32 */);

/* Why the last call that failed on this thread did so. */
const char *model_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
