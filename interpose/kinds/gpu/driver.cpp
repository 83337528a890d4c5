#include "interpose/kinds/gpu/driver.h"

#include <cerrno>

#include "interpose/format/terms.h"
#include "interpose/loader/module_map.h"

namespace leakline::gpu {
namespace {

template <class... Parameters>
struct Query {
  const char* symbol;

  // False if it failed, or if the driver lacks it.
  bool operator()(const Driver& driver, Parameters... arguments) const {
    const int error = errno;
    auto* function = pointer_to<Result(Parameters...)>(driver.exported(symbol));
    const bool is_answered = function != nullptr && function(arguments...) == kSuccess;
    errno = error;
    return is_answered;
  }
};

#define LEAKLINE_QUERY(symbol, ...) constexpr Query<__VA_ARGS__> symbol = {#symbol};
LEAKLINE_DRIVER_QUERIES(LEAKLINE_QUERY)

}  // namespace

Driver::Driver(uintptr_t function) {
  if (const loader::LoadedObject found = loader::object_at(function)) object_.emplace(*found.map);
}

uintptr_t Driver::exported(std::string_view symbol) const {
  return object_ ? object_->address(symbol) : 0;
}

Handle Driver::context() const {
  Handle context = nullptr;
  return cuCtxGetCurrent(*this, &context) ? context : nullptr;
}

Device Driver::device() const {
  Device device = 0;
  return cuCtxGetDevice(*this, &device) ? device : format::kNoDevice;
}

// In the relaxed mode no call of this thread's can spoil a graph that is being captured.
std::optional<Driver::Memory> Driver::memory() const {
  constexpr int kRelaxedMode = 2;
  int mode = kRelaxedMode;
  const bool is_relaxed = cuThreadExchangeStreamCaptureMode(*this, &mode);
  Memory memory{};
  const bool is_known = cuMemGetInfo_v2(*this, &memory.free, &memory.total);
  if (is_relaxed) cuThreadExchangeStreamCaptureMode(*this, &mode);
  return is_known ? std::optional(memory) : std::nullopt;
}

std::optional<bool> Driver::has_primary_context(Device device) const {
  unsigned flags = 0;
  int is_active = 0;
  if (!cuDevicePrimaryCtxGetState(*this, device, &flags, &is_active)) return std::nullopt;
  return is_active != 0;
}

Handle Driver::pool_of(Device device) const {
  Handle pool = nullptr;
  return cuDeviceGetMemPool(*this, &pool, device) ? pool : nullptr;
}

size_t Driver::unused_in(Handle pool) const {
  uint64_t reserved = 0;
  uint64_t used = 0;
  const bool is_known = pool != nullptr &&
                        cuMemPoolGetAttribute(*this, pool, kPoolsReserved, &reserved) &&
                        cuMemPoolGetAttribute(*this, pool, kPoolsUsed, &used);
  return is_known && reserved > used ? reserved - used : 0;
}

bool Driver::is_capturing(Handle stream) const {
  int status = 0;
  return cuStreamIsCapturing(*this, stream, &status) && status != 0;
}

size_t Driver::size_of(Pointer allocation) const {
  Pointer begin = 0;
  size_t bytes = 0;
  return cuMemGetAddressRange_v2(*this, &begin, &bytes, allocation) ? bytes : 0;
}

}  // namespace leakline::gpu
