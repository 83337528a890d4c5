// The calls of the CUDA driver that we wrap. We build without its headers, and a test holds each
// row against them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace leakline::gpu {

using Result = int;
inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotInitialized = 3;

using Pointer = unsigned long long;   // into a device's memory
using Physical = unsigned long long;  // the memory behind virtual addresses
using Handle = void*;                 // a context, stream, event, array, pool or graph
using Device = int;
using LongFlags = unsigned long long;

struct IpcHandle {
  std::array<char, 64> opaque;
};

// The properties of physical memory and those of a pool both start with this.
struct Placement {
  int type;
  int handle_types;
  int location;
  Device device;
};
inline constexpr int kOnDevice = 1;  // a location; any later one is in the host's memory

// Attributes of a pool: the bytes that it has from the card, and those that it has handed out.
inline constexpr int kPoolsReserved = 5;
inline constexpr int kPoolsUsed = 7;

// A look-up for a later release may give a form of a call that has other parameters.
inline constexpr int kNewestKnownRelease = 13000;
inline constexpr uint64_t kPerThreadStreams = 2;  // a flag of a look-up

// A row has the exported symbol; the name, first release and stream suffix by which a look-up finds
// it; what it means, from driver_calls.h; and its parameters. A name's rows go from old to new. The
// forms with 32-bit sizes cannot serve a 64-bit program, and are left out.
// clang-format off
#define LEAKLINE_DRIVER_CALLS(CALL) \
  CALL(cuGetProcAddress, cuGetProcAddress, 11030, , look_up, const char*, void**, int, uint64_t) \
  CALL(cuGetProcAddress_v2, cuGetProcAddress, 12000, , look_up, const char*, void**, int, uint64_t, int*) \
  CALL(cuMemAlloc_v2, cuMemAlloc, 3020, , allocate, Pointer*, size_t) \
  CALL(cuMemAllocManaged, cuMemAllocManaged, 6000, , allocate, Pointer*, size_t, unsigned) \
  CALL(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, , allocate_rows, Pointer*, size_t*, size_t, size_t, unsigned) \
  CALL(cuMemAllocAsync, cuMemAllocAsync, 11020, , allocate_async, Pointer*, size_t, Handle) \
  CALL(cuMemAllocAsync_ptsz, cuMemAllocAsync, 11020, _ptsz, allocate_async, Pointer*, size_t, Handle) \
  CALL(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, , allocate_from_pool, Pointer*, size_t, Handle, Handle) \
  CALL(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync, 11020, _ptsz, allocate_from_pool, Pointer*, size_t, Handle, Handle) \
  CALL(cuMemFree_v2, cuMemFree, 3020, , destroy<Sort::memory>, Pointer) \
  CALL(cuMemFreeAsync, cuMemFreeAsync, 11020, , destroy<Sort::memory>, Pointer, Handle) \
  CALL(cuMemFreeAsync_ptsz, cuMemFreeAsync, 11020, _ptsz, destroy<Sort::memory>, Pointer, Handle) \
  CALL(cuMemAllocHost_v2, cuMemAllocHost, 3020, , allocate_pinned, void**, size_t) \
  CALL(cuMemHostAlloc, cuMemHostAlloc, 2020, , allocate_pinned, void**, size_t, unsigned) \
  CALL(cuMemFreeHost, cuMemFreeHost, 2000, , destroy<Sort::memory>, void*) \
  CALL(cuMemHostRegister, cuMemHostRegister, 4000, , pin, void*, size_t, unsigned) \
  CALL(cuMemHostRegister_v2, cuMemHostRegister, 6050, , pin, void*, size_t, unsigned) \
  CALL(cuMemHostUnregister, cuMemHostUnregister, 4000, , destroy<Sort::registration>, void*) \
  CALL(cuMemCreate, cuMemCreate, 10020, , create_physical, Physical*, size_t, const Placement*, LongFlags) \
  CALL(cuMemImportFromShareableHandle, cuMemImportFromShareableHandle, 10020, , import_physical, Physical*, void*, int) \
  CALL(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, , retain_physical, Physical*, void*) \
  CALL(cuMemRelease, cuMemRelease, 10020, , destroy<Sort::physical>, Physical) \
  CALL(cuMemMap, cuMemMap, 10020, , map_physical, Pointer, size_t, size_t, Physical, LongFlags) \
  CALL(cuMemUnmap, cuMemUnmap, 10020, , unmap_physical, Pointer, size_t) \
  CALL(cuIpcOpenMemHandle, cuIpcOpenMemHandle, 4010, , open_shared, Pointer*, IpcHandle, unsigned) \
  CALL(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle, 11000, , open_shared, Pointer*, IpcHandle, unsigned) \
  CALL(cuIpcCloseMemHandle, cuIpcCloseMemHandle, 4010, , destroy<Sort::memory>, Pointer) \
  CALL(cuStreamCreate, cuStreamCreate, 2000, , create<Sort::stream>, Handle*, unsigned) \
  CALL(cuStreamCreateWithPriority, cuStreamCreateWithPriority, 5050, , create<Sort::stream>, Handle*, unsigned, int) \
  CALL(cuStreamDestroy, cuStreamDestroy, 2000, , destroy<Sort::stream>, Handle) \
  CALL(cuStreamDestroy_v2, cuStreamDestroy, 4000, , destroy<Sort::stream>, Handle) \
  CALL(cuEventCreate, cuEventCreate, 2000, , create<Sort::event>, Handle*, unsigned) \
  CALL(cuIpcOpenEventHandle, cuIpcOpenEventHandle, 4010, , create<Sort::event>, Handle*, IpcHandle) \
  CALL(cuEventDestroy, cuEventDestroy, 2000, , destroy<Sort::event>, Handle) \
  CALL(cuEventDestroy_v2, cuEventDestroy, 4000, , destroy<Sort::event>, Handle) \
  CALL(cuArrayCreate_v2, cuArrayCreate, 3020, , create<Sort::array>, Handle*, const void*) \
  CALL(cuArray3DCreate_v2, cuArray3DCreate, 3020, , create<Sort::array>, Handle*, const void*) \
  CALL(cuArrayDestroy, cuArrayDestroy, 2000, , destroy<Sort::array>, Handle) \
  CALL(cuMipmappedArrayCreate, cuMipmappedArrayCreate, 5000, , create<Sort::mipmap>, Handle*, const void*, unsigned) \
  CALL(cuMipmappedArrayDestroy, cuMipmappedArrayDestroy, 5000, , destroy<Sort::mipmap>, Handle) \
  CALL(cuMemPoolCreate, cuMemPoolCreate, 11020, , create_pool, Handle*, const Placement*) \
  CALL(cuMemPoolDestroy, cuMemPoolDestroy, 11020, , destroy<Sort::pool>, Handle) \
  CALL(cuGraphCreate, cuGraphCreate, 10000, , create<Sort::graph>, Handle*, unsigned) \
  CALL(cuGraphClone, cuGraphClone, 10000, , create<Sort::graph>, Handle*, Handle) \
  CALL(cuStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph, 12030, , capture_into, Handle, Handle, const void*, const void*, size_t, int) \
  CALL(cuStreamBeginCaptureToGraph_ptsz, cuStreamBeginCaptureToGraph, 12030, _ptsz, capture_into, Handle, Handle, const void*, const void*, size_t, int) \
  CALL(cuStreamEndCapture, cuStreamEndCapture, 10000, , end_capture, Handle, Handle*) \
  CALL(cuStreamEndCapture_ptsz, cuStreamEndCapture, 10000, _ptsz, end_capture, Handle, Handle*) \
  CALL(cuGraphDestroy, cuGraphDestroy, 10000, , destroy<Sort::graph>, Handle) \
  CALL(cuGraphInstantiate, cuGraphInstantiate, 10000, , create<Sort::executable>, Handle*, Handle, Handle*, char*, size_t) \
  CALL(cuGraphInstantiate_v2, cuGraphInstantiate, 11000, , create<Sort::executable>, Handle*, Handle, Handle*, char*, size_t) \
  CALL(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040, , create<Sort::executable>, Handle*, Handle, LongFlags) \
  CALL(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, 12000, , create<Sort::executable>, Handle*, Handle, void*) \
  CALL(cuGraphInstantiateWithParams_ptsz, cuGraphInstantiateWithParams, 12000, _ptsz, create<Sort::executable>, Handle*, Handle, void*) \
  CALL(cuGraphExecDestroy, cuGraphExecDestroy, 10000, , destroy<Sort::executable>, Handle) \
  CALL(cuCtxCreate, cuCtxCreate, 2000, , create<Sort::context>, Handle*, unsigned, Device) \
  CALL(cuCtxCreate_v2, cuCtxCreate, 3020, , create<Sort::context>, Handle*, unsigned, Device) \
  CALL(cuCtxCreate_v3, cuCtxCreate, 11040, , create<Sort::context>, Handle*, void*, int, unsigned, Device) \
  CALL(cuCtxCreate_v4, cuCtxCreate, 12050, , create<Sort::context>, Handle*, void*, unsigned, Device) \
  CALL(cuCtxDestroy, cuCtxDestroy, 2000, , destroy_context, Handle) \
  CALL(cuCtxDestroy_v2, cuCtxDestroy, 4000, , destroy_context, Handle) \
  CALL(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000, , retain_primary, Handle*, Device) \
  CALL(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000, , release_primary, Device) \
  CALL(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000, , release_primary, Device) \
  CALL(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000, , reset_primary, Device) \
  CALL(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000, , reset_primary, Device)

// The calls that we make ourselves, and only after one of the program's has been answered.
#define LEAKLINE_DRIVER_QUERIES(QUERY) \
  QUERY(cuCtxGetCurrent, Handle*) \
  QUERY(cuCtxGetDevice, Device*) \
  QUERY(cuDeviceGetMemPool, Handle*, Device) \
  QUERY(cuDevicePrimaryCtxGetState, Device, unsigned*, int*) \
  QUERY(cuMemGetAddressRange_v2, Pointer*, size_t*, Pointer) \
  QUERY(cuMemGetInfo_v2, size_t*, size_t*) \
  QUERY(cuMemPoolGetAttribute, Handle, int, void*) \
  QUERY(cuStreamIsCapturing, Handle, int*) \
  QUERY(cuThreadExchangeStreamCaptureMode, int*)
// clang-format on

}  // namespace leakline::gpu
