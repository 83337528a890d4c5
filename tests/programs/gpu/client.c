// Uses the CUDA driver, and releases what it got only if it is `fixed`.
// usage: client linked|dlsym|look-up SCENARIO leaky|fixed
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kMiB = 1 << 20 };
static const char* route;
static int is_fixed;

#define TEXT(name) #name
#define SYMBOL(name) TEXT(name)
#ifdef LINKED
#define FIND(name, plain) name
#else
#define FIND(name, plain) ((__typeof__(name)*)find(SYMBOL(name), plain))
#endif
#define TRY(name, ...) FIND(name, #name)(__VA_ARGS__)
#define CALL(name, ...) require(FIND(name, #name)(__VA_ARGS__) == CUDA_SUCCESS, __LINE__)
#define RELEASE(name, ...) \
  require(!is_fixed || FIND(name, #name)(__VA_ARGS__) == CUDA_SUCCESS, __LINE__)
#define REQUIRE(condition) require(condition, __LINE__)

static void require(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed\n", line);
  exit(1);
}

static void* driver(void) { return dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL); }

// As the runtime does, it asks the look-up for itself first.
static void* look_up(const char* name, int release) {
  __typeof__(cuGetProcAddress)* ask = dlsym(driver(), "cuGetProcAddress_v2");
  void* found = NULL;
  REQUIRE(ask("cuGetProcAddress", (void**)&ask, CUDA_VERSION, 0, NULL) == CUDA_SUCCESS);
  ask(name, &found, release, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL);
  return found;
}

void* find(const char* symbol, const char* name) {
  return strcmp(route, "dlsym") == 0 ? dlsym(driver(), symbol) : look_up(name, CUDA_VERSION);
}

static void use_device(CUdevice device) {
  CUcontext context;
  CALL(cuDevicePrimaryCtxRetain, &context, device);  // @primary
  CALL(cuCtxSetCurrent, context);
}

static void everything(void) {
  CUdeviceptr plain, managed, rows, async, pooled, opened, second;
  void *host, *mapped;
  static char registered[8192];
  size_t pitch;
  CUstream stream;
  CUevent event;
  CUarray array;
  CUmemoryPool pool;
  CUgraph graph;
  CUgraphExec executable;
  CUipcMemHandle shared;
  const CUmemPoolProps on_second = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
  CALL(cuMemAlloc, &plain, 1000);                            // @plain
  CALL(cuMemAllocManaged, &managed, 2000, 1);                // @managed
  CALL(cuMemAllocPitch, &rows, &pitch, 100, 6, 4);           // @rows
  CALL(cuMemAllocAsync, &async, 4000, NULL);                 // @async
  CALL(cuMemPoolCreate, &pool, &on_second);                  // @pool
  CALL(cuMemAllocFromPoolAsync, &pooled, 5000, pool, NULL);  // @pooled
  CALL(cuIpcGetMemHandle, &shared, plain);
  CALL(cuIpcOpenMemHandle, &opened, shared, 1);               // @opened
  CALL(cuMemAllocHost, &host, 6000);                          // @host
  CALL(cuMemHostAlloc, &mapped, 7000, 2);                     // @mapped
  CALL(cuMemHostRegister, registered, sizeof registered, 0);  // @registered
  CALL(cuStreamCreate, &stream, 0);                           // @stream
  CALL(cuEventCreate, &event, 0);                             // @event
  CALL(cuArrayCreate, &array, NULL);                          // @array
  CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CALL(cuMemAllocAsync, &second, 8000, stream);
  CALL(cuStreamEndCapture, stream, &graph);  // @graph
  CALL(cuStreamBeginCaptureToGraph, stream, graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CALL(cuStreamEndCapture, stream, &graph);
  CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);  // @executable
  REQUIRE(TRY(cuMemAlloc, &second, 0) == CUDA_ERROR_INVALID_VALUE);
  REQUIRE(TRY(cuMemFree, plain + 256) == CUDA_ERROR_INVALID_VALUE);
  RELEASE(cuIpcCloseMemHandle, opened);
  RELEASE(cuMemFree, plain);
  RELEASE(cuMemFree, managed);
  RELEASE(cuMemFree, rows);
  RELEASE(cuMemFreeAsync, async, NULL);
  RELEASE(cuMemFree, pooled);
  RELEASE(cuMemPoolDestroy, pool);
  RELEASE(cuMemFreeHost, host);
  RELEASE(cuMemFreeHost, mapped);
  RELEASE(cuMemHostUnregister, registered);
  RELEASE(cuStreamDestroy, stream);
  RELEASE(cuEventDestroy, event);
  RELEASE(cuArrayDestroy, array);
  RELEASE(cuGraphDestroy, graph);
  RELEASE(cuGraphExecDestroy, executable);
}

static void virtual_memory(void) {
  const CUmemAllocationProp here = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAllocationProp on_host = {.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
  CUmemGenericAllocationHandle mapped, retained, host, again;
  CUdeviceptr range;
  CALL(cuMemAddressReserve, &range, 64 * kMiB, 0, 0, 0);
  CALL(cuMemCreate, &mapped, 2 * kMiB, &here, 0);  // @only_mapped
  CALL(cuMemMap, range, 2 * kMiB, 0, mapped, 0);
  CALL(cuMemMap, range + 2 * kMiB, 2 * kMiB, 0, mapped, 0);
  CALL(cuMemRelease, mapped);
  CALL(cuMemUnmap, range, 2 * kMiB);
  // NCCL frees in this order.
  CALL(cuMemCreate, &retained, 4 * kMiB, &here, 0);  // @retained
  CALL(cuMemMap, range + 8 * kMiB, 4 * kMiB, 0, retained, 0);
  CALL(cuMemRetainAllocationHandle, &again, (void*)(range + 9 * kMiB));
  CALL(cuMemRelease, again);
  CALL(cuMemUnmap, range + 8 * kMiB, 4 * kMiB);
  RELEASE(cuMemRelease, again);
  CALL(cuMemCreate, &host, 6 * kMiB, &on_host, 0);  // @on_host
  RELEASE(cuMemRelease, host);
  RELEASE(cuMemUnmap, range, 8 * kMiB);
}

// Only what is marked outlasts its context.
static void contexts(void) {
  CUdeviceptr memory;
  CUevent event;
  CUcontext own;
  void* host;
  CALL(cuMemAlloc, &memory, 100);  // @on_first
  use_device(1);
  CALL(cuMemAlloc, &memory, 200);
  CALL(cuDevicePrimaryCtxReset, 1);
  CALL(cuCtxCreate, &own, NULL, 0, 1);
  CALL(cuMemAlloc, &memory, 300);
  CALL(cuMemAllocHost, &host, 400);
  CALL(cuEventCreate, &event, 0);
  CALL(cuMemAllocAsync, &memory, 500, NULL);  // @outlasts
  CALL(cuCtxDestroy, own);
  CALL(cuMemAlloc, &memory, 600);
  CALL(cuDevicePrimaryCtxRelease, 1);
  use_device(0);
  CALL(cuDevicePrimaryCtxRelease, 0);
}

static void steps(void) {
  static CUdeviceptr kept[200];
  CUmodule module;
  for (int step = 0; step < 200; ++step) {
    CUdeviceptr temporary;
    CALL(cuMemAlloc, &temporary, 64 * kMiB);                         // @temporary
    const CUresult result = TRY(cuMemAlloc, &kept[step], 4 * kMiB);  // @step
    if (result != CUDA_SUCCESS) exit(result);
    CALL(cuModuleLoad, &module, "");
    CALL(cuMemFree, temporary);
    RELEASE(cuMemFree, kept[step]);
    usleep(15000);
  }
  printf("%d\n", kept[199] != 0);
}

static void* churn(void* unused) {
  use_device(0);
  CUdeviceptr memory;
  for (int round = 0; round < 3000; ++round) {
    CALL(cuMemAlloc, &memory, 4096);  // @churn
    if (round % 100 != 0) CALL(cuMemFree, memory);
  }
  return unused;
}

static void threads(void) {
  pthread_t all[4];
  for (int index = 0; index < 4; ++index) pthread_create(all + index, NULL, churn, NULL);
  for (int index = 0; index < 4; ++index) pthread_join(all[index], NULL);
}

static void missing_names(void) {
  REQUIRE(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") == NULL);
  REQUIRE(dlsym(dlopen(NULL, RTLD_NOW), "cuMemAlloc_v2") == NULL);
  REQUIRE(dlsym(dlopen("libc.so.6", RTLD_NOW), "cuMemAlloc_v2") == NULL);
  REQUIRE(dlsym(driver(), "cuGraphClone") == NULL);
  REQUIRE(look_up("cuGraphClone", CUDA_VERSION) == NULL);
  REQUIRE(look_up("", CUDA_VERSION) == NULL);
}

static void later_release(void) {
  CUdeviceptr memory = 0;
  CUresult (*changed)(size_t, CUdeviceptr*) = look_up("cuMemAlloc", 99000);
  REQUIRE(changed(100, &memory) == CUDA_SUCCESS && memory != 0);
  __typeof__(cuMemAlloc)* unchanged = look_up("cuMemAlloc", 98000);
  REQUIRE(unchanged(&memory, 200) == CUDA_SUCCESS);  // @unchanged
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {{"everything", everything}, {"virtual", virtual_memory},
                    {"contexts", contexts},     {"steps", steps},
                    {"threads", threads},       {"missing", missing_names},
                    {"later", later_release}};
  REQUIRE(count == 4);
  route = arguments[1];
  is_fixed = strcmp(arguments[3], "fixed") == 0;
  CALL(cuInit, 0);
  use_device(0);
  for (size_t index = 0; index < sizeof kScenarios / sizeof *kScenarios; ++index) {
    if (strcmp(kScenarios[index].name, arguments[2]) == 0) kScenarios[index].run();
  }
  return 0;
}
