// PyTorch's caching allocator tells its profiler of each tensor, whether or not one is running. The
// symbols spell out the parameters, so a release that has them is one that we know.
#include "interpose/kinds/gpu/torch_allocator.h"

#include "interpose/kinds/gpu/cards.h"
#include "interpose/kinds/gpu/holdings.h"
#include "interpose/loader/late_hooks.h"
#include "interpose/record/block_map.h"
#include "interpose/stack/meanwhile.h"

namespace leakline::gpu::torch {

struct TorchDevice {
  int8_t type;
  int8_t index;

  [[nodiscard]] bool is_cuda() const { return type == 1; }
};

// A std::vector as far as the calling convention goes: its caller makes room for it.
struct Gradients {
  Gradients(const Gradients&) = delete;
  Gradients& operator=(const Gradients&) = delete;
  ~Gradients() {}  // NOLINT(modernize-use-equals-default): a trivial one would travel in registers
  std::array<void*, 3> words;
};

namespace {

// PyTorch serves smaller tensors from segments of their own, whatever it has in reserve.
constexpr size_t kLargestSmallTensor = 1 << 20;

LEAKLINE_PER_PROCESS BlockMap tensors;
LEAKLINE_PER_PROCESS BlockMap suspended;
// An address in the allocator's library, once it has reported a tensor.
LEAKLINE_PER_PROCESS std::atomic<uintptr_t> allocator_code = 0;
// Where the user's code called backward(), while that runs.
LEAKLINE_PER_PROCESS std::atomic<uint64_t> backward_place = 0;

void add_tensor(Event& event, Pointer address, size_t bytes, Device device,
                const CallSite& caller) {
  if (allocator_code.load(kRelaxed) == 0) {
    allocator_code.store(caller.pc, kRelaxed);
    ledger::guide().gpu_tensors = address_of(&tensors);
  }
  if (holdings::take_as_segments(event, address, bytes) && bytes > kLargestSmallTensor)
    cards::note_reserve_used_up(device);
  stack::meanwhile::works_for = backward_place.load(kAcquire);
  const Block block = {event.site(Kind::gpu, caller,
                                  format::flags_of(Pool::torch) | format::flags_of_device(device)),
                       bytes};
  stack::meanwhile::works_for = 0;
  const std::optional<Block> stale = tensors.insert(format::key_of_gpu_address(address), block);
  if (!stale) return ledger::note_trouble(format::kNoMemory, ENOMEM);
  if (stale->cell != 0) event.add(stale->cell, -stale->amount());
  event.add(block.cell, block.amount());
}

void note_unbacked(Block tensor, int sign) {
  cards::change_unbacked(format::device_in(ledger::at<ledger::Cell>(tensor.cell).head.flags),
                         sign * tensor.amount().bytes);
}

void remove_tensor(Event& event, Pointer address) {
  const uint64_t key = format::key_of_gpu_address(address);
  if (const Block tensor = tensors.take(key); tensor.cell != 0) {
    event.remove(tensor.cell, tensor.amount());
  } else if (const Block unbacked = suspended.take(key); unbacked.cell != 0) {
    note_unbacked(unbacked, -1);
  }
}

// Calls moved(tensor) for each.
template <class Moved>
void move_tensors(Span memory, BlockMap& from, BlockMap& to, Moved moved) {
  const Span keys = {format::key_of_gpu_address(memory.begin),
                     format::key_of_gpu_address(memory.end)};
  from.for_each([&](uint64_t key, Block /*tensor*/) {
    const Block tensor = keys.contains(key) ? from.take(key) : Block{};
    if (tensor.cell == 0) return;
    if (!to.insert(key, tensor)) ledger::note_trouble(format::kNoMemory, ENOMEM);
    moved(tensor);
  });
}

// Remembers where the user's code called backward(), for the tensors that autograd's threads
// allocate. Those threads have no frame of the user's, and the caller records nothing while it
// waits. After an exception the place stays set until the next backward pass.
class Backward {
 public:
  explicit Backward(const CallSite& caller) : outer_(backward_place.load(kRelaxed)) {
    if (allocator_code.load(kRelaxed) == 0 || !is_recording()) return;
    const Ref cell = Event().site(Kind::heap, caller);
    const uint64_t place = stack::meanwhile::latest.load(kAcquire);
    if (static_cast<Ref>(place) != cell) return;
    backward_place.store(place, kRelease);  // pairs with add_tensor()
    outer_ = 0;
  }
  ~Backward() { backward_place.store(outer_, kRelease); }
  Backward(const Backward&) = delete;
  Backward& operator=(const Backward&) = delete;

 private:
  uint64_t outer_;  // a pass that autograd itself has started goes on with that of its caller
};

}  // namespace

// c10::reportMemoryUsageToProfiler. A release has a negative size.
LEAKLINE_LATE_HOOK(void, _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
                   (void* address, int64_t bytes, size_t allocated, size_t reserved,
                    TorchDevice device)) {
  if (device.is_cuda() && bytes != 0 && is_recording()) {
    Event event;
    if (bytes > 0) {
      add_tensor(event, address_of(address), bytes, device.index, arch::caller());
    } else {
      remove_tensor(event, address_of(address));
    }
    cards::set_tensors(event, device.index, static_cast<int64_t>(allocated),
                       static_cast<int64_t>(reserved));
  }
  LATE_REAL(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE)
  (address, bytes, allocated, reserved, device);
}

// c10::reportOutOfMemoryToProfiler
LEAKLINE_LATE_HOOK(void, _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE,
                   (int64_t bytes, size_t allocated, size_t reserved, TorchDevice device)) {
  if (device.is_cuda() && is_recording()) cards::refuse(device.index, bytes, arch::caller());
  LATE_REAL(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE)
  (bytes, allocated, reserved, device);
}

// torch::autograd::Engine::execute, to which later releases add a parameter.
// NOLINTBEGIN(clang-diagnostic-return-type-c-linkage)
LEAKLINE_LATE_HOOK(
    Gradients,
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_,
    (void* engine, const void* roots, const void* inputs, bool keeps_graph, bool makes_graph,
     bool accumulates, const void* outputs)) {
  const Backward backward(arch::caller());
  return LATE_REAL(
      _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_)(
      engine, roots, inputs, keeps_graph, makes_graph, accumulates, outputs);
}

LEAKLINE_LATE_HOOK(
    Gradients,
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b,
    (void* engine, const void* roots, const void* inputs, bool keeps_graph, bool makes_graph,
     bool accumulates, const void* outputs, bool option)) {
  const Backward backward(arch::caller());
  return LATE_REAL(
      _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b)(
      engine, roots, inputs, keeps_graph, makes_graph, accumulates, outputs, option);
}
// NOLINTEND(clang-diagnostic-return-type-c-linkage)

void suspend_tensors_in(Span unmapped) {
  if (allocator_code.load(kRelaxed) == 0) return;
  Event event;
  move_tensors(unmapped, tensors, suspended, [&](Block tensor) {
    // A sweep must not take the cell while it is empty.
    atomically(ledger::at<ledger::Cell>(tensor.cell).head.cell.in_snapshot).store(1, kRelaxed);
    event.add(tensor.cell, -tensor.amount());
    note_unbacked(tensor, 1);
  });
}

void restore_tensors_in(Span mapped) {
  if (allocator_code.load(kRelaxed) == 0) return;
  Event event;
  move_tensors(mapped, suspended, tensors, [&](Block tensor) {
    holdings::take_as_segments(event, mapped.begin, mapped.end - mapped.begin);
    event.add(tensor.cell, tensor.amount());
    note_unbacked(tensor, -1);
  });
}

bool is_behind(const CallSite& caller) {
  const uintptr_t code = allocator_code.load(kRelaxed);
  if (code == 0) return false;
  const Span library = loader::object_at(code).span;
  Event event;
  return std::ranges::any_of(event.walk(caller), [&](const stack::NativeFrame& frame) {
    return library.contains(frame.pc);
  });
}

}  // namespace leakline::gpu::torch
