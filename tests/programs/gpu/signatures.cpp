// Compiles only if each call that we wrap or make passes its arguments as the toolkit's headers
// say.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>

#include <type_traits>

#include "interpose/kinds/gpu/driver_api.h"

namespace leakline::gpu {

template <class Ours, class Theirs>
constexpr bool is_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    // We read only the start of a placement, and nothing through a plain pointer.
    if constexpr (std::is_void_v<Pointee> || std::is_same_v<Pointee, Placement>) {
      return true;
    } else {
      return is_alike<Pointee, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
    }
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    return sizeof(Ours) == sizeof(Theirs) && std::is_class_v<Ours> == std::is_class_v<Theirs> &&
           std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
  }
}

template <class... Ours, class... Theirs>
constexpr bool matches(Result (*)(Ours...), CUresult (*)(Theirs...)) {
  return (is_alike<Ours, Theirs>() && ...);
}

template <class... Parameters>
constexpr Result (*kOurs)(Parameters...) = nullptr;

#define CHECK_SYMBOL(symbol, ...) static_assert(matches(kOurs<__VA_ARGS__>, symbol));
#define CHECK_CALL(symbol, name, release, suffix, meaning, ...) \
  CHECK_SYMBOL(symbol, __VA_ARGS__)                             \
  static_assert(matches(kOurs<__VA_ARGS__>, PFN_##name##_v##release##suffix()));
LEAKLINE_DRIVER_CALLS(CHECK_CALL)
LEAKLINE_DRIVER_QUERIES(CHECK_SYMBOL)

static_assert(sizeof(Result) == sizeof(CUresult) && kSuccess == CUDA_SUCCESS &&
              kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              kNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
static_assert(kOnDevice == CU_MEM_LOCATION_TYPE_DEVICE && kNewestKnownRelease <= CUDA_VERSION &&
              kPerThreadStreams == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
static_assert(kPoolsReserved == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT &&
              kPoolsUsed == CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
static_assert(offsetof(Placement, location) == offsetof(CUmemAllocationProp, location.type) &&
              offsetof(Placement, device) == offsetof(CUmemAllocationProp, location.id) &&
              offsetof(Placement, location) == offsetof(CUmemPoolProps, location.type));

}  // namespace leakline::gpu

int main() {}
