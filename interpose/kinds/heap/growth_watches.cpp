#include "interpose/kinds/heap/growth_watches.h"

#include "interpose/kinds/heap/blocks.h"
#include "interpose/sys/files.h"

namespace leakline::growth_watches {

LEAKLINE_PER_PROCESS std::atomic<bool> has_any = false;

namespace {

// The watched buffers. Each is added to blocks::filter, so that its release takes the slow path.
LEAKLINE_PER_PROCESS
std::array<std::atomic<uintptr_t>, std::tuple_size_v<decltype(format::Guide::watches)>> buffers{};

// The container's current buffer, or 0 if the container is gone. Reads through /proc, since the
// container's memory may have been unmapped.
uintptr_t buffer_of(const format::GrowthWatch& watch) {
  const sys::File memory("/proc/thread-self/mem", O_RDONLY);
  const auto word_at = [&](uintptr_t address) {
    uintptr_t word = 0;
    sys::call(SYS_pread64, memory.fd(), &word, sizeof word, address);
    return word;
  };
  return word_at(watch.type_slot) == watch.type ? word_at(watch.buffer_slot) : 0;
}

}  // namespace

void follow() {
  for (size_t index = 0; index < buffers.size(); ++index) {
    const format::GrowthWatch& watch = ledger::guide().watches[index];
    if (watch.buffer_slot == 0 || watch.filler != 0) continue;
    const uintptr_t buffer = buffer_of(watch);
    has_any.store(true, kRelaxed);
    if (buffer != 0) blocks::filter.add(buffer);
    if (const uintptr_t old = buffers[index].exchange(buffer)) blocks::filter.remove(old);
  }
}

[[gnu::noinline]] void before_release(const void* block, bool is_resize) {
  for (size_t index = 0; block != nullptr && index < buffers.size(); ++index) {
    uintptr_t buffer = address_of(block);
    if (buffers[index].load(kRelaxed) != buffer ||
        !buffers[index].compare_exchange_strong(buffer, 0))
      continue;
    blocks::filter.remove(buffer);
    format::GrowthWatch& watch = ledger::guide().watches[index];
    // A container that grows has its new buffer by now, and one that dies has not.
    if (!is_resize && (!sys::is_readable(watch.buffer_slot) || peek(watch.buffer_slot) == buffer))
      continue;
    const Ref cell = Event().site(Kind::heap, arch::caller());
    atomically(ledger::at<ledger::Cell>(cell).head.cell.in_snapshot).store(1, kRelaxed);
    watch.filler = cell;
  }
}

}  // namespace leakline::growth_watches
