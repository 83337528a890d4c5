// The public API of the CUDA runtime, as far as PyTorch needs it, over the stand-in driver. Kernels
// and copies do nothing, so PyTorch's real allocator and autograd engine run with no GPU.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local int current;
static _Thread_local cudaError_t last_error;

static void* look_up(const char* name) {
  static __typeof__(cuGetProcAddress)* ask;
  if (ask == NULL) ask = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
  void* found = NULL;
  ask(name, &found, CUDA_VERSION, 0, NULL);
  return found;
}

#define DRIVER(name) ((__typeof__(name)*)look_up(#name))

static void enter(void) {
  static CUcontext contexts[2];
  if (contexts[current] == NULL) DRIVER(cuDevicePrimaryCtxRetain)(contexts + current, current);
  DRIVER(cuCtxSetCurrent)(contexts[current]);
}

static cudaError_t noted(CUresult result) {
  if (result != CUDA_SUCCESS) last_error = (cudaError_t)result;
  return (cudaError_t)result;
}

static CUresult unsupported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

static void describe(struct cudaDeviceProp* device) {
  *device = (struct cudaDeviceProp){.name = "stand-in",
                                    .major = 9,
                                    .warpSize = 32,
                                    .multiProcessorCount = 8,
                                    .maxThreadsPerBlock = 1024,
                                    .maxThreadsPerMultiProcessor = 2048,
                                    .maxBlocksPerMultiProcessor = 32,
                                    .maxThreadsDim = {1024, 1024, 64},
                                    .maxGridSize = {1 << 30, 65535, 65535},
                                    .sharedMemPerBlock = 48 << 10};
  DRIVER(cuDeviceTotalMem)(&device->totalGlobalMem, 0);
}

// clang-format off
#define SETS(call, result) cudaError_t call { result; return cudaSuccess; }
#define ASKS(call, result) cudaError_t call { enter(); return noted(result); }
SETS(cudaGetDeviceCount(int* count), *count = 2)
SETS(cudaDriverGetVersion(int* version), *version = CUDA_VERSION)
SETS(cudaGetDevice(int* device), *device = current)
SETS(cudaSetDevice(int device), current = device; enter())
SETS(cudaGetDeviceProperties(struct cudaDeviceProp* properties, int device), describe(properties))
SETS(cudaDeviceGetAttribute(int* value, enum cudaDeviceAttr which, int device), *value = 1)
SETS(cudaDeviceCanAccessPeer(int* can, int device, int peer), *can = 0)
SETS(cudaDeviceGetStreamPriorityRange(int* least, int* most), *least = 0; *most = -1)
SETS(cudaDeviceSynchronize(void), )
SETS(cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device), *pool = NULL)
SETS(cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void* value), )
SETS(cudaStreamSynchronize(cudaStream_t stream), )
SETS(cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags), )
SETS(cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus* status), *status = cudaStreamCaptureStatusNone)
SETS(cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus* status, unsigned long long* id, cudaGraph_t* graph, const cudaGraphNode_t** after, const cudaGraphEdgeData** edges, size_t* count),
     *status = cudaStreamCaptureStatusNone)
SETS(cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode* mode), )
SETS(cudaEventRecord(cudaEvent_t event, cudaStream_t stream), )
SETS(cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags), )
SETS(cudaEventQuery(cudaEvent_t event), )
SETS(cudaMemcpyAsync(void* to, const void* from, size_t bytes, enum cudaMemcpyKind way, cudaStream_t stream),
     if (way == cudaMemcpyDeviceToHost) memset(to, 0, bytes))
SETS(cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream), )
SETS(cudaPointerGetAttributes(struct cudaPointerAttributes* found, const void* pointer), memset(found, 0, sizeof *found))
SETS(cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream), )
SETS(__cudaLaunchKernel(void), )
SETS(__cudaGetKernel(void** kernel), *kernel = &current)
SETS(__cudaPushCallConfiguration(void), )
SETS(__cudaPopCallConfiguration(void), )
SETS(cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned release, unsigned long long flags, enum cudaDriverEntryPointQueryResult* status),
     *function = look_up(name) ? look_up(name) : (void*)unsupported; if (status) *status = cudaDriverEntryPointSuccess)
ASKS(cudaMemGetInfo(size_t* left, size_t* total), DRIVER(cuMemGetInfo)(left, total))
ASKS(cudaMalloc(void** result, size_t bytes), DRIVER(cuMemAlloc)((CUdeviceptr*)result, bytes))
ASKS(cudaFree(void* memory), DRIVER(cuMemFree)((CUdeviceptr)memory))
ASKS(cudaMallocAsync(void** result, size_t bytes, cudaStream_t stream), DRIVER(cuMemAllocAsync)((CUdeviceptr*)result, bytes, stream))
ASKS(cudaFreeAsync(void* memory, cudaStream_t stream), DRIVER(cuMemFreeAsync)((CUdeviceptr)memory, stream))
ASKS(cudaHostAlloc(void** result, size_t bytes, unsigned flags), DRIVER(cuMemHostAlloc)(result, bytes, flags))
ASKS(cudaFreeHost(void* memory), DRIVER(cuMemFreeHost)(memory))
ASKS(cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority), DRIVER(cuStreamCreateWithPriority)(stream, flags, priority))
ASKS(cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags), DRIVER(cuEventCreate)(event, flags))
ASKS(cudaEventDestroy(cudaEvent_t event), DRIVER(cuEventDestroy)(event))
// clang-format on

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}
