// Stands in for libcuda.so.1, with two devices. Device memory is address space that nothing may
// touch. Like the real one, it keeps mappings, descriptors and a thread of its own.
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kDevices = 2, kMostBlocks = 1 << 14, kHost = -1 };

struct CUctx_st {
  CUdevice device;
  int claims;
  int is_active;
};
struct CUstream_st {
  int is_capturing;
  CUgraph graph;
};
typedef struct {
  CUdeviceptr begin;
  size_t bytes;
  CUdevice device;
  int claims;
} Block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st primaries[kDevices] = {{.device = 0}, {.device = 1}};
static _Thread_local CUcontext contexts[64];
static _Thread_local int depth;
static Block blocks[kMostBlocks];
static Block mappings[kMostBlocks];
static CUmemGenericAllocationHandle physical[kMostBlocks];  // of each mapping
static size_t used[kDevices];
// The first device's own pool, whose release threshold is the highest.
static size_t used_in_pool;
static size_t reserved_by_pool;

static size_t capacity(void) {
  const char* mebibytes = getenv("STAND_IN_MIB");
  return (mebibytes ? strtoull(mebibytes, NULL, 10) : 16384) << 20;
}

static CUresult take(CUdeviceptr* result, size_t bytes, CUdevice device) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
  pthread_mutex_lock(&lock);
  Block* block = blocks;
  while (block < blocks + kMostBlocks && block->begin != 0) ++block;
  if (block < blocks + kMostBlocks && (device == kHost || used[device] + bytes <= capacity())) {
    const int access = device == kHost ? PROT_READ | PROT_WRITE : PROT_NONE;
    void* memory = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (device == kHost) memset(memory, 0, bytes);
    if (device != kHost) used[device] += bytes;
    *block = (Block){(CUdeviceptr)memory, bytes, device, 1};
    *result = block->begin;
    status = CUDA_SUCCESS;
  }
  pthread_mutex_unlock(&lock);
  return status;
}

static Block* block_at(Block* all, CUdeviceptr address) {
  for (Block* block = all; block < all + kMostBlocks; ++block) {
    if (address - block->begin < block->bytes) return block;
  }
  return NULL;
}

static CUresult give(CUdeviceptr begin) {
  pthread_mutex_lock(&lock);
  Block* block = block_at(blocks, begin);
  const int is_known = block != NULL && block->begin == begin;
  if (is_known) {
    munmap((void*)begin, block->bytes);
    if (block->device != kHost) used[block->device] -= block->bytes;
    *block = (Block){0};
  }
  pthread_mutex_unlock(&lock);
  return is_known || begin == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult take_here(CUdeviceptr* result, size_t bytes) {
  return contexts[depth] ? take(result, bytes, contexts[depth]->device)
                         : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult take_from_pool(CUdeviceptr* result, size_t bytes) {
  const CUresult status = take_here(result, bytes);
  if (status == CUDA_SUCCESS && getenv("STAND_IN_POOL_KEEPS")) used_in_pool += bytes;
  if (reserved_by_pool < used_in_pool) reserved_by_pool = used_in_pool;
  return status;
}

static CUresult give_to_pool(CUdeviceptr begin) {
  if (getenv("STAND_IN_POOL_KEEPS")) used_in_pool -= block_at(blocks, begin)->bytes;
  return give(begin);
}

static CUresult make(void* result) {
  *(void**)result = calloc(1, sizeof(struct CUstream_st));
  return CUDA_SUCCESS;
}

static int is_capturing(CUstream stream) {
  return stream > CU_STREAM_PER_THREAD && stream->is_capturing;
}

static void* wait_for_ever(void* unused) {
  for (;;) pause();
  return unused;
}

// clang-format off
#define SETS(call, result) CUresult call { result; return CUDA_SUCCESS; }
#define GIVES(call, result) CUresult call { return result; }
SETS(cuInit(unsigned flags), )
SETS(cuDriverGetVersion(int* version), *version = CUDA_VERSION)
SETS(cuGetErrorName(CUresult error, const char** name), *name = "an error")
SETS(cuGetErrorString(CUresult error, const char** text), *text = "an error")
SETS(cuDeviceGetCount(int* count), *count = kDevices)
SETS(cuDeviceGet(CUdevice* device, int number), *device = number)
SETS(cuDeviceGetName(char* name, int size, CUdevice device), snprintf(name, size, "stand-in"))
SETS(cuDeviceGetUuid(CUuuid* id, CUdevice device), memset(id, device + 1, sizeof *id))
SETS(cuDeviceTotalMem(size_t* bytes, CUdevice device), *bytes = capacity())
SETS(cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device),
     *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : which != CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
SETS(cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device),
     *context = primaries + device; ++primaries[device].claims; primaries[device].is_active = 1)
SETS(cuDevicePrimaryCtxRelease(CUdevice device), primaries[device].is_active = --primaries[device].claims > 0)
SETS(cuDevicePrimaryCtxReset(CUdevice device), )
SETS(cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active),
     *flags = 0; *is_active = primaries[device].is_active)
SETS(cuCtxCreate(CUcontext* context, CUctxCreateParams* options, unsigned flags, CUdevice device),
     make(context); (*context)->device = device; contexts[++depth] = *context)
SETS(cuCtxDestroy(CUcontext context), depth -= contexts[depth] == context; free(context))
SETS(cuCtxPushCurrent(CUcontext context), contexts[++depth] = context)
SETS(cuCtxPopCurrent(CUcontext* context), if (context) *context = contexts[depth]; --depth)
SETS(cuCtxSetCurrent(CUcontext context), contexts[depth] = context)
SETS(cuCtxGetCurrent(CUcontext* context), *context = contexts[depth])
SETS(cuCtxSynchronize(void), )
GIVES(cuCtxGetDevice(CUdevice* device), contexts[depth] ? (*device = contexts[depth]->device, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT)
SETS(cuMemGetInfo(size_t* left, size_t* total), *total = capacity(); *left = *total - used[contexts[depth]->device] - (reserved_by_pool - used_in_pool))
SETS(cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device), *pool = (CUmemoryPool)&used_in_pool)
SETS(cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value),
     *(cuuint64_t*)value = which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? reserved_by_pool : used_in_pool)

GIVES(cuMemAlloc(CUdeviceptr* result, size_t bytes), take_here(result, bytes))
// This one goes through the exported symbol, as a call of a library in front of the driver would.
GIVES(cuMemAllocManaged(CUdeviceptr* result, size_t bytes, unsigned flags),
      ((__typeof__(cuMemAlloc)*)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2"))(result, bytes))
GIVES(cuMemAllocPitch(CUdeviceptr* result, size_t* pitch, size_t width, size_t height, unsigned element),
      take_here(result, (*pitch = (width + 511) / 512 * 512) * height))
GIVES(cuMemAllocAsync(CUdeviceptr* result, size_t bytes, CUstream stream), take_from_pool(result, bytes))
GIVES(cuMemAllocFromPoolAsync(CUdeviceptr* result, size_t bytes, CUmemoryPool pool, CUstream stream), take_here(result, bytes))
GIVES(cuMemFree(CUdeviceptr begin), give(begin))
GIVES(cuMemFreeAsync(CUdeviceptr begin, CUstream stream), give_to_pool(begin))
GIVES(cuMemAllocHost(void** result, size_t bytes), take((CUdeviceptr*)result, bytes, kHost))
GIVES(cuMemHostAlloc(void** result, size_t bytes, unsigned flags), take((CUdeviceptr*)result, bytes, kHost))
GIVES(cuMemFreeHost(void* begin), give((CUdeviceptr)begin))
SETS(cuMemHostRegister(void* begin, size_t bytes, unsigned flags), )
SETS(cuMemHostUnregister(void* begin), )
SETS(cuMemGetAddressRange(CUdeviceptr* begin, size_t* bytes, CUdeviceptr inside),
     *begin = block_at(blocks, inside)->begin; *bytes = block_at(blocks, inside)->bytes)
SETS(cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr begin), memcpy(handle->reserved + 56, &begin, 8))
GIVES(cuIpcOpenMemHandle(CUdeviceptr* result, CUipcMemHandle handle, unsigned flags),
      take_here(result, block_at(blocks, *(CUdeviceptr*)(handle.reserved + 56))->bytes))
GIVES(cuIpcCloseMemHandle(CUdeviceptr begin), give(begin))

SETS(cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* where, CUmemAllocationGranularity_flags which), *bytes = 2 << 20)
SETS(cuMemAddressReserve(CUdeviceptr* begin, size_t bytes, size_t alignment, CUdeviceptr wanted, unsigned long long flags),
     *begin = (CUdeviceptr)mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))
SETS(cuMemAddressFree(CUdeviceptr begin, size_t bytes), munmap((void*)begin, bytes))
SETS(cuMemSetAccess(CUdeviceptr begin, size_t bytes, const CUmemAccessDesc* access, size_t count), )
SETS(cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* inside),
     *handle = physical[block_at(mappings, (CUdeviceptr)inside) - mappings]; ++block_at(blocks, *handle)->claims)

SETS(cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status), *status = is_capturing(stream))
SETS(cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode), stream->is_capturing = 1; make(&stream->graph))
SETS(cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* edges, size_t count, CUstreamCaptureMode mode),
     stream->is_capturing = 1; stream->graph = graph)
SETS(cuStreamEndCapture(CUstream stream, CUgraph* graph), stream->is_capturing = 0; *graph = stream->graph)
GIVES(cuStreamCreate(CUstream* stream, unsigned flags), make(stream))
GIVES(cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority), make(stream))
GIVES(cuEventCreate(CUevent* event, unsigned flags), make(event))
GIVES(cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape), make(array))
GIVES(cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* where), make(pool))
GIVES(cuGraphCreate(CUgraph* graph, unsigned flags), make(graph))
GIVES(cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags), make(executable))
SETS(cuStreamDestroy(CUstream stream), free(stream))
SETS(cuEventDestroy(CUevent event), free(event))
SETS(cuArrayDestroy(CUarray array), free(array))
SETS(cuMemPoolDestroy(CUmemoryPool pool), free(pool))
SETS(cuGraphDestroy(CUgraph graph), free(graph))
SETS(cuGraphExecDestroy(CUgraphExec executable), free(executable))
// clang-format on

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* where, unsigned long long flags) {
  const int is_on_device = where->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  return take(handle, bytes, is_on_device ? where->location.id : kHost);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  Block* block = block_at(blocks, handle);
  if (block == NULL) return CUDA_ERROR_INVALID_VALUE;
  return block->claims-- == 1 ? give(handle) : CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr begin, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  Block* mapping = mappings;
  while (mapping->bytes != 0) ++mapping;
  *mapping = (Block){begin, bytes};
  physical[mapping - mappings] = handle;
  ++block_at(blocks, handle)->claims;
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr begin, size_t bytes) {
  for (Block* mapping = mappings; mapping < mappings + kMostBlocks; ++mapping) {
    if (mapping->bytes == 0 || mapping->begin - begin >= bytes) continue;
    Block* block = block_at(blocks, physical[mapping - mappings]);
    if (block->claims-- == 1) give(block->begin);
    *mapping = (Block){0};
  }
  return CUDA_SUCCESS;
}

// What the driver takes for itself, and never gives back.
CUresult cuModuleLoad(CUmodule* module, const char* path) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  pthread_create(&thread, &small, wait_for_ever, NULL);
  open("/dev/null", O_RDONLY);
  return take((CUdeviceptr*)module, 1 << 20, kHost);
}

// A look-up need not give the exported function, and for a later release it may give another form.
static CUresult private_allocate(CUdeviceptr* result, size_t bytes) {
  return take_here(result, bytes);
}
static CUresult future_allocate(size_t bytes, CUdeviceptr* result) {
  return take_here(result, bytes);
}
static CUresult unsupported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetProcAddress(const char* name, void** function, int release, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  static const struct {
    const char* name;
    void* function;
  } kAll[] = {
#define ROW(name) {#name, name}
      ROW(cuInit),
      ROW(cuDriverGetVersion),
      ROW(cuGetErrorName),
      ROW(cuGetErrorString),
      ROW(cuDeviceGetCount),
      ROW(cuDeviceGet),
      ROW(cuDeviceGetName),
      ROW(cuDeviceGetUuid),
      ROW(cuDeviceTotalMem),
      ROW(cuDeviceGetAttribute),
      ROW(cuDevicePrimaryCtxRetain),
      ROW(cuDevicePrimaryCtxRelease),
      ROW(cuDevicePrimaryCtxReset),
      ROW(cuDevicePrimaryCtxGetState),
      ROW(cuCtxCreate),
      ROW(cuCtxDestroy),
      ROW(cuCtxPushCurrent),
      ROW(cuCtxPopCurrent),
      ROW(cuCtxSetCurrent),
      ROW(cuCtxGetCurrent),
      ROW(cuCtxSynchronize),
      ROW(cuCtxGetDevice),
      ROW(cuMemGetInfo),
      ROW(cuMemAlloc),
      ROW(cuMemAllocManaged),
      ROW(cuMemAllocPitch),
      ROW(cuMemAllocAsync),
      ROW(cuMemAllocFromPoolAsync),
      ROW(cuMemFree),
      ROW(cuMemFreeAsync),
      ROW(cuMemAllocHost),
      ROW(cuMemHostAlloc),
      ROW(cuMemFreeHost),
      ROW(cuMemHostRegister),
      ROW(cuMemHostUnregister),
      ROW(cuMemGetAddressRange),
      ROW(cuIpcGetMemHandle),
      ROW(cuIpcOpenMemHandle),
      ROW(cuIpcCloseMemHandle),
      ROW(cuMemGetAllocationGranularity),
      ROW(cuMemAddressReserve),
      ROW(cuMemAddressFree),
      ROW(cuMemSetAccess),
      ROW(cuMemRetainAllocationHandle),
      ROW(cuStreamIsCapturing),
      ROW(cuStreamBeginCapture),
      ROW(cuStreamBeginCaptureToGraph),
      ROW(cuStreamEndCapture),
      ROW(cuStreamCreate),
      ROW(cuStreamCreateWithPriority),
      ROW(cuEventCreate),
      ROW(cuArrayCreate),
      ROW(cuMemPoolCreate),
      ROW(cuGraphCreate),
      ROW(cuGraphInstantiateWithFlags),
      ROW(cuStreamDestroy),
      ROW(cuEventDestroy),
      ROW(cuArrayDestroy),
      ROW(cuMemPoolDestroy),
      ROW(cuGraphDestroy),
      ROW(cuGraphExecDestroy),
      ROW(cuMemCreate),
      ROW(cuMemRelease),
      ROW(cuMemMap),
      ROW(cuMemUnmap),
      ROW(cuModuleLoad),
      ROW(cuGetProcAddress)};
  // cuda.core refuses a driver that lacks any name.
  *function = getenv("STAND_IN_HAS_EVERY_NAME") ? (void*)unsupported : NULL;
  for (size_t row = 0; row < sizeof kAll / sizeof *kAll; ++row) {
    if (strcmp(kAll[row].name, name) == 0) *function = kAll[row].function;
  }
  if (*function == cuMemAlloc)
    *function = release < 99000 ? (void*)private_allocate : (void*)future_allocate;
  if (status)
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}
