#include "interpose/kinds/gpu/driver_calls.h"

#include "interpose/kinds/gpu/cards.h"
#include "interpose/kinds/gpu/torch_allocator.h"

namespace leakline::gpu::meaning {
namespace {

void record_memory(const Call& call, const Driver& driver, const Acquisition& memory,
                   std::optional<Handle> pool = {}) {
  if (call.is_refused) {
    if (memory.kind == Kind::pinned) {
      record_refusal(Kind::pinned, Limit::memory, memory.bytes, call.caller);
    } else if (!torch::is_behind(call.caller)) {
      cards::refuse(memory.device, memory.bytes, call.caller);
    }
    return;
  }
  // A request for no bytes gets a null pointer.
  if (memory.key.value == 0 && memory.key.sort != Sort::physical) return;
  holdings::acquire(call, memory);
  if (memory.kind == Kind::gpu) cards::measure(driver, memory.device, pool);
}

bool is_on_host(const Placement* placement) {
  return placement != nullptr && placement->location > kOnDevice;
}

Device device_of(const Driver& driver, const Placement* placement) {
  return placement != nullptr && placement->location == kOnDevice ? placement->device
                                                                  : driver.device();
}

Key key_of_primary(Device device) { return {Sort::primary_context, static_cast<uint64_t>(device)}; }

}  // namespace

void got_memory(const Call& call, Key key, Kind kind, size_t bytes) {
  const Driver driver(call.function);
  record_memory(call, driver, {key, kind, bytes, driver.device(), driver.context()});
}

void got_handle(const Call& call, Sort sort, const Handle* result) {
  Acquisition handle = {key_in(call, sort, result)};
  if (handle.key.value == 0) return;
  const Driver driver(call.function);
  handle.device = driver.device();
  if (sort != Sort::context && sort != Sort::graph && sort != Sort::executable)
    handle.context = driver.context();
  holdings::acquire(call, handle);
}

void allocate_rows(const Call& call, Pointer* result, const size_t* pitch, size_t width,
                   size_t height, unsigned /*element_bytes*/) {
  got_memory(call, key_in(call, Sort::memory, result), Kind::gpu,
             (call.is_refused ? width : *pitch) * height);
}

void allocate_async(const Call& call, Pointer* result, size_t bytes, Handle stream) {
  allocate_from_pool(call, result, bytes, nullptr, stream);
}

// Memory from a pool outlives the context that allocated it, so no context is recorded. During a
// capture nothing is allocated yet, and the graph will own it.
void allocate_from_pool(const Call& call, Pointer* result, size_t bytes, Handle pool,
                        Handle stream) {
  constexpr uintptr_t kPerThreadStream = 2;
  const Driver driver(call.function);
  if (stream == nullptr && call.has_per_thread_stream) stream = pointer_to(kPerThreadStream);
  if (driver.is_capturing(stream)) return;
  const auto known = pool == nullptr ? std::nullopt : holdings::memory_of_pool(pool);
  const auto [kind, device] = known ? *known : std::pair(Kind::gpu, driver.device());
  record_memory(call, driver, {key_in(call, Sort::memory, result), kind, bytes, device}, pool);
}

void pin(const Call& call, void* memory, size_t bytes, unsigned /*flags*/) {
  got_memory(call, {Sort::registration, address_of(memory)}, Kind::pinned, bytes);
}

// An opened IPC handle keeps the exporting process's memory alive, so both processes count it.
void open_shared(const Call& call, Pointer* result, IpcHandle /*handle*/, unsigned /*flags*/) {
  if (call.is_refused) return;
  const Driver driver(call.function);
  holdings::acquire(call, {{Sort::memory, *result},
                           Kind::gpu,
                           driver.size_of(*result),
                           driver.device(),
                           driver.context(),
                           true});
}

void create_physical(const Call& call, Physical* result, size_t bytes, const Placement* placement,
                     LongFlags /*flags*/) {
  const Driver driver(call.function);
  record_memory(
      call, driver,
      {key_in(call, Sort::physical, result), is_on_host(placement) ? Kind::pinned : Kind::gpu,
       bytes, device_of(driver, placement)});
}

void import_physical(const Call& call, Physical* result, void* /*shared*/, int /*type*/) {
  if (call.is_refused) return;
  holdings::acquire(call, {.key = {Sort::physical, *result},
                           .kind = Kind::gpu,
                           .device = Driver(call.function).device(),
                           .may_be_held = true});
}

void retain_physical(const Call& call, Physical* result, void* /*address*/) {
  if (!call.is_refused) holdings::add_claim(key_in(call, Sort::physical, result));
}

void map_physical(const Call& call, Pointer begin, size_t bytes, size_t offset, Physical physical,
                  LongFlags /*flags*/) {
  if (call.is_refused) return;
  holdings::map(begin, bytes, offset, physical);
  torch::restore_tensors_in({begin, begin + bytes});
}

void unmap_physical(const Call& call, Pointer begin, size_t bytes) {
  if (call.is_refused) return;
  // PyTorch itself unmaps only what holds no tensor.
  if (!torch::is_behind(call.caller)) torch::suspend_tensors_in({begin, begin + bytes});
  holdings::unmap(call, begin, bytes);
}

void create_pool(const Call& call, Handle* result, const Placement* placement) {
  if (call.is_refused) return;
  holdings::acquire(call, {.key = key_in(call, Sort::pool, result),
                           .device = device_of(Driver(call.function), placement),
                           .is_host_pool = is_on_host(placement)});
}

void end_capture(const Call& call, Handle /*stream*/, Handle* result) {
  if (!holdings::drop_claim(call, key_in(call, Sort::lent_graph, result)))
    got_handle(call, Sort::graph, result);
}

void destroy_context(const Call& call, Handle context) {
  if (!call.is_refused) holdings::end_context(call, context);
}

void retain_primary(const Call& call, Handle* /*result*/, Device device) {
  if (!call.is_refused)
    holdings::acquire(call, {.key = key_of_primary(device), .device = device, .may_be_held = true});
}

// The CUDA runtime retains the primary context by calls that we do not see. So we ask the driver
// whether the context is still active, and use our own count only if it does not answer.
void release_primary(const Call& call, Device device) {
  if (call.is_refused) return;
  const bool was_last = holdings::drop_claim(call, key_of_primary(device));
  if (!Driver(call.function).has_primary_context(device).value_or(!was_last))
    holdings::empty_primary_context(call, device);
}

// A reset frees what the primary context holds, but leaves its count of retains as it was.
void reset_primary(const Call& call, Device device) {
  if (!call.is_refused) holdings::empty_primary_context(call, device);
}

}  // namespace leakline::gpu::meaning
