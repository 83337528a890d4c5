// A library whose pool takes 8 MiB at a time from the driver, unless it is switched off.
#include <cuda.h>

void pool_take(size_t bytes, int is_kept, int is_off) {
  static size_t left;
  CUcontext context;
  CUdeviceptr memory;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  if (is_off) {
    cuMemAlloc(&memory, bytes);
    if (!is_kept) cuMemFree(memory);
    return;
  }
  if (left < bytes && cuMemAlloc(&memory, 8 << 20) == CUDA_SUCCESS) left += 8 << 20;
  if (is_kept) left -= bytes;
}
