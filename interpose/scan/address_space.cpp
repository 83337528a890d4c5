#include "interpose/scan/address_space.h"

#include "interpose/kinds/heap/heap.h"
#include "interpose/kinds/mmap/mappings.h"
#include "interpose/kinds/shm/segments.h"
#include "interpose/kinds/thread/threads.h"
#include "interpose/loader/linking.h"
#include "interpose/sys/guarded_reader.h"

namespace leakline {
namespace {

// glibc's further arenas are made of aligned heaps, each of which starts with its own length.
bool is_glibc_heap(const sys::MapsEntry& entry) {
  constexpr uintptr_t kAlignment = uintptr_t{64} << 20;
  if (!entry.name.empty() || !entry.writable || entry.span.begin % kAlignment != 0) return false;
  const uintptr_t arena = sys::GuardedReader::word_at(entry.span.begin);
  const uintptr_t accessible = sys::GuardedReader::word_at(entry.span.begin + 3 * sizeof arena);
  return arena % kAlignment < 128 && arena >= kAlignment &&
         accessible == entry.span.end - entry.span.begin;
}

// Reading a device's memory can have effects.
bool is_device(const sys::MapsEntry& entry) {
  return (entry.name.starts_with("/dev/") && !entry.name.starts_with("/dev/shm/") &&
          !entry.name.starts_with("/dev/zero")) ||
         entry.name.starts_with("[v") || entry.name.starts_with("anon_inode:");
}

// Free chunks are full of stale pointers. But in a forked child, or after a record was dropped,
// the allocator's memory also holds live blocks that we do not know.
bool knows_every_block() {
  return ledger::header().identity.forked_from == 0 &&
         (ledger::header().troubles & format::kNoMemory) == 0;
}

// Judges a page by its entry in /proc/PID/pagemap.
bool may_be_written(uint64_t entry, bool is_writable) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  constexpr uint64_t kSwapped = uint64_t{1} << 62;
  constexpr uint64_t kFileOrShared = uint64_t{1} << 61;
  constexpr uint64_t kGuardRegion = uint64_t{1} << 58;
  constexpr uint64_t kExclusive = uint64_t{1} << 56;
  if ((entry & (kPresent | kSwapped)) == 0 || (entry & kGuardRegion) != 0) return false;
  if ((entry & kFileOrShared) != 0) return is_writable;
  // A private page that a forked child still shares is older than all of its blocks, unless it is
  // shared with a child of its own. Skipping those spares a worker its parent's gigabytes.
  const format::Header& header = ledger::header();
  return (entry & (kExclusive | kSwapped)) != 0 || header.identity.forked_from == 0 ||
         header.forks != 0;
}

}  // namespace

size_t AddressSpace::count_areas() {
  size_t count = 0;
  sys::for_each_line(sys::kOwnMaps, [&](std::string_view /*line*/) { ++count; });
  return count + 64;
}

AddressSpace::AddressSpace(const StoppedThreads& others, uintptr_t live_sp)
    : areas_(area_count_), dead_(3 * area_count_ + sys::own_regions().size() + (1 << 16)) {
  read_areas();
  dead_.push(loader::landmarks.self);
  for (const sys::Region& region : sys::own_regions()) {
    if (const uintptr_t begin = region.begin.load(kAcquire))
      dead_.push({begin, begin + region.bytes});
  }
  mappings::for_each_range([&](Span pages, bool is_allocators) {
    if (is_allocators && knows_every_block()) dead_.push(pages);
    Area* area = area_at(pages.end - 1);
    if (area != nullptr && area->span.begin >= pages.begin) area->is_programs = true;
  });
  drop_below(live_sp, arch::thread_pointer());
  for (const StoppedThread& thread : others.threads()) {
    const ucontext_t* context = thread.context.load(kAcquire);
    if (context != nullptr)
      drop_below(arch::interrupted_at(*context).sp - arch::kRedZone, thread.descriptor);
  }
  if (others.all_answered()) drop_ended_threads(others);
  std::ranges::sort(dead_.items(), {}, &Span::begin);
}

void AddressSpace::read_areas() {
  uintptr_t guard_end = 0;
  listed_ = sys::for_each_line(sys::kOwnMaps, [&](std::string_view line) {
    const sys::MapsEntry entry = sys::parse_maps_line(line);
    if (!entry.readable) guard_end = entry.span.end;
    if (!entry.readable || is_device(entry)) return;
    const bool is_arena =
        entry.name == "[heap]" ? !heap::program_moved_break() : is_glibc_heap(entry);
    areas_.push({entry.span, entry.inode == 0, entry.writable, entry.name == "[stack]",
                 guard_end == entry.span.begin, is_arena, false});
  });
}

AddressSpace::Area* AddressSpace::area_at(uintptr_t address) {
  const auto areas = areas_.items();
  const auto found =
      std::ranges::upper_bound(areas, address, {}, [](const Area& area) { return area.span.end; });
  return found != areas.end() && found->span.contains(address) ? &*found : nullptr;
}

// Excludes the dead part of a stack from the roots. That is done only for a stack that the kernel
// or glibc made, since one that the program made may share its mapping with live data.
void AddressSpace::drop_below(uintptr_t live_sp, uintptr_t descriptor) {
  const Area* area = area_at(live_sp);
  if (area == nullptr || area->is_programs) return;
  const bool is_threads = area->has_guard && area->anonymous && area->span.contains(descriptor) &&
                          descriptor != loader::landmarks.main_thread;
  if (area->is_main_stack || is_threads) dead_.push({area->span.begin, live_sp});
}

// Excludes the stacks of ended threads from the roots, since glibc keeps them mapped for reuse.
void AddressSpace::drop_ended_threads(const StoppedThreads& others) {
  threads::for_each_stack([&](uintptr_t descriptor) {
    const bool is_live =
        descriptor == arch::thread_pointer() ||
        std::ranges::count(others.threads(), descriptor, &StoppedThread::descriptor) != 0;
    if (!is_live && area_at(descriptor) != nullptr &&
        sys::GuardedReader::word_at(descriptor) == descriptor)
      drop_below(descriptor, descriptor);
  });
}

void AddressSpace::for_each_root(Callback<Span, bool> visit) {
  const auto dead = dead_.items();
  size_t next = 0;
  uintptr_t dead_until = 0;
  for (const Area& area : areas_.items()) {
    if (area.is_arena && knows_every_block()) continue;
    const bool is_allocators = area.is_arena || loader::landmarks.libc.contains(area.span.begin);
    for (uintptr_t begin = area.span.begin; begin < area.span.end;) {
      for (; next < dead.size() && dead[next].begin <= begin; ++next)
        dead_until = std::max(dead_until, dead[next].end);
      if (dead_until > begin) {
        begin = dead_until;
        continue;
      }
      const uintptr_t end =
          next < dead.size() ? std::min(dead[next].begin, area.span.end) : area.span.end;
      for_each_written_page(area, {begin, end}, [&](Span part) { visit(part, is_allocators); });
      begin = end;
    }
  }
}

void AddressSpace::for_each_written(Span span, Callback<Span> visit) {
  constexpr size_t kWorthAsking = 64 * arch::kPage;
  while (span.begin < span.end) {
    const Area* area = area_at(span.begin);
    const Span part = {
        span.begin,
        std::min(span.end, area != nullptr ? area->span.end : page_of(span.begin) + arch::kPage)};
    if (area != nullptr)
      part.end - part.begin < kWorthAsking ? visit(part)
                                           : for_each_written_page(*area, part, visit);
    span.begin = part.end;
  }
}

// Untouched pages hold no pointers, and reading them would take time, or fault past a file's end.
void AddressSpace::for_each_written_page(const Area& area, Span span, Callback<Span> visit) {
  std::array<uint64_t, 1024> entries;
  Span run;
  for (uintptr_t page = page_of(span.begin); page < span.end;) {
    const size_t count =
        std::min(entries.size(), (span.end - page + arch::kPage - 1) / arch::kPage);
    const auto bytes = static_cast<long>(count * sizeof entries[0]);
    const bool known = sys::call(SYS_pread64, page_map_.fd(), entries.data(), bytes,
                                 page / arch::kPage * sizeof entries[0]) == bytes;
    for (size_t i = 0; i < count; ++i, page += arch::kPage) {
      if (!(known ? may_be_written(entries[i], area.writable) : area.writable || area.anonymous))
        continue;
      if (run.end != page) visit(std::exchange(run, {std::max(page, span.begin), 0}));
      run.end = std::min(page + arch::kPage, span.end);
    }
  }
  visit(run);
}

}  // namespace leakline
