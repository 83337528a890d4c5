#include "interpose/kinds/mmap/mappings.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "interpose/kinds/fd/descriptors.h"
#include "interpose/ledger/folder.h"
#include "interpose/ledger/resources.h"
#include "interpose/loader/linking.h"
#include "interpose/record/block_map.h"
#include "interpose/sys/files.h"
#include "interpose/sys/lock.h"
#include "interpose/sys/residency.h"
#include "interpose/tables/range_map.h"

namespace leakline::mappings {
namespace {

using ledger::resource;
using segments::Hold;

// What one mmap call returned. It counts as one mapping even after munmap has cut it into pieces.
struct Mapping {
  Ticket ticket = 0;
  uintptr_t start = 0;
  size_t bytes = 0;
  Ref cell = 0;  // 0 if it is no unit of kind mmap
  Ref name = 0;
  segments::Key segment{};  // zero if it holds none
  bool is_allocators = false;
  int64_t resident = 0;   // the bytes that its cell's Pages record counts for it
  int64_t recounted = 0;  // so far, while count_pages() runs
};

LEAKLINE_PER_PROCESS sys::Lock lock;
LEAKLINE_PER_PROCESS RangeMap<Mapping*> ranges;
LEAKLINE_PER_PROCESS BlockMap starts;  // for the command, which can take no lock
LEAKLINE_PER_PROCESS NodePool pool;
LEAKLINE_PER_PROCESS std::atomic<Ticket> last_ticket = 0;
LEAKLINE_PER_PROCESS std::atomic<int64_t> allocator_total = 0;

bool holds_segment(const Mapping& mapping) { return mapping.segment != segments::Key{}; }

void locked(sys::Task task) {
  bool has_room = false;
  lock.run([&] {
    has_room = ranges.make_room() && pool.set_aside(1);
    if (has_room) task();
  });
  if (!has_room) ledger::note_trouble(format::kNoMemory, ENOMEM);
}

void set_resident(Mapping& mapping, int64_t bytes, format::Tick now) {
  const int64_t change = bytes - std::exchange(mapping.resident, bytes);
  if (change != 0) ledger::change_pages(mapping.cell, change, now);
}

// Python's arenas are filled at once, and the pages of a file are not the program's to keep.
bool has_pages_to_count(const Mapping& mapping) {
  return mapping.cell != 0 &&
         (ledger::load_head(mapping.cell).flags & (format::kFileBacked | format::kArena)) == 0;
}

void erase(Event& event, Span pages, Ticket ticket) {
  ranges.erase(pages, [&](Mapping* mapping, size_t bytes) {
    if (mapping->ticket > ticket) return false;
    mapping->bytes -= bytes;
    const bool gone = mapping->bytes == 0;
    if (mapping->cell != 0)
      event.remove(mapping->cell, {gone ? 1 : 0, static_cast<int64_t>(bytes)});
    if (const auto left = static_cast<int64_t>(mapping->bytes); mapping->resident > left)
      set_resident(*mapping, left, event.now());
    if (mapping->is_allocators) allocator_total.fetch_sub(static_cast<int64_t>(bytes), kRelaxed);
    if (!gone) return true;
    starts.take(mapping->start);
    if (holds_segment(*mapping)) segments::release(event, mapping->segment, Hold::mapping);
    ledger::retire(mapping->name);
    pool.give(mapping);
    return true;
  });
}

// Counts the new mapping before whatever it replaces goes, so that a site's floor does not dip.
void insert(Event& event, Span pages, Mapping mapping, std::string_view name) {
  mapping.start = pages.begin;
  mapping.bytes = pages.end - pages.begin;
  if (mapping.cell != 0 && !name.empty())
    mapping.name = ledger::new_resource(format::Role::mapping, name);
  if (mapping.name != 0) {
    resource(mapping.name).cell = mapping.cell;
    ledger::publish(mapping.name);
  }
  locked([&] {
    if (mapping.cell != 0) event.add(mapping.cell, {1, static_cast<int64_t>(mapping.bytes)});
    if (mapping.is_allocators)
      allocator_total.fetch_add(static_cast<int64_t>(mapping.bytes), kRelaxed);
    mapping.ticket = take_ticket();
    auto* stored = new (pool.take()) Mapping(mapping);
    erase(event, pages, mapping.ticket);
    ranges.insert(pages, stored);
    if (mapping.cell != 0) starts.insert(mapping.start, {mapping.cell, mapping.bytes});
    ledger::guide().mappings = address_of(&starts);
  });
}

}  // namespace

Ticket take_ticket() { return last_ticket.fetch_add(1) + 1; }

void mapped(Span pages, int protection, int fd, CallSite caller) {
  if (!is_tracing()) return;
  // MAP_FIXED replaces what was there, even if the new mapping is not the program's.
  if (stack::Muted::active || loader::landmarks.libpthread.contains(caller.pc))
    return unmapped(pages, take_ticket());
  if (fd >= 0) descriptors::refresh_size(fd);
  Event event;
  Mapping mapping;
  mapping.is_allocators = loader::landmarks.allocator.contains(caller.pc);
  if (mapping.is_allocators) return insert(event, pages, mapping, "");

  const uint16_t flags =
      (protection == PROT_NONE || this_thread.pool != Pool::none ? format::kReserved : 0) |
      format::flags_of(this_thread.pool) | (fd >= 0 ? format::kFileBacked : 0) |
      (fd < 0 && stack::is_runtime_arena(pages.end - pages.begin) ? format::kArena : 0);
  // A larger mapping may be a pool, and only its native frames tell whose.
  constexpr size_t kSmallestPool = 64 << 10;
  const bool is_small = flags == 0 && pages.end - pages.begin < kSmallestPool;
  mapping.cell =
      event.site({.kind = Kind::mmap, .flags = flags, .is_small_mapping = is_small}, caller);
  const Ref file = descriptors::record_of(fd);
  if (file != 0 && ledger::has_flag(resource(file), format::kSegment)) {
    const segments::Key key = {resource(file).device, resource(file).inode};
    if (const Ref segment_cell = segments::hold_again(key, Hold::mapping)) {
      mapping.segment = key;
      ledger::set_cause(mapping.cell, segment_cell);
    }
  }
  insert(event, pages, mapping, file == 0 ? "" : ledger::name_of(resource(file)));
}

void unmapped(Span pages, Ticket ticket) {
  if (!is_tracing()) return;
  Event event;
  locked([&] { erase(event, pages, ticket); });
}

void remapped(uintptr_t old_address, Span old_pages, Span pages, Ticket ticket, CallSite caller) {
  if (!is_tracing()) return;
  Event event;
  Mapping mapping;
  uint16_t flags = 0;
  Ref name = 0;
  locked([&] {
    const Mapping* old = ranges.find(old_address).value_or(nullptr);
    if (old == nullptr || old->ticket > ticket) return;
    if (old->cell != 0) {
      flags = ledger::load_head(old->cell).flags &
              ~(format::kArena | format::kCollected | format::kOverflow);
    }
    if (holds_segment(*old) && segments::hold_again(old->segment, Hold::mapping) != 0)
      mapping.segment = old->segment;
    if (old->name != 0)
      name = ledger::new_resource(format::Role::mapping, ledger::name_of(resource(old->name)));
  });
  mapping.is_allocators = loader::landmarks.allocator.contains(caller.pc);
  if (!mapping.is_allocators && !stack::Muted::active)
    mapping.cell = event.site(Kind::mmap, caller, flags);
  insert(event, pages, mapping, name == 0 ? "" : ledger::name_of(resource(name)));
  ledger::retire(name);
  if (old_pages.end != old_pages.begin) locked([&] { erase(event, old_pages, ticket); });
}

void attached(Span pages, const segments::Sighting& segment, const CallSite* caller) {
  Event event;
  Mapping mapping;
  if (segments::hold(event, segment, Hold::mapping, caller) != 0) mapping.segment = segment.key;
  insert(event, pages, mapping, "");
}

Span extent_at(uintptr_t address) {
  Span pages;
  if (!is_tracing()) return pages;
  locked([&] {
    if (const auto mapping = ranges.find(address)) pages = {address, address + (*mapping)->bytes};
  });
  return pages;
}

void note_inherited() {
  if (!segments::were_ever_mapped()) return;
  sys::with_private_descriptors([] {
    sys::for_each_line(sys::kOwnMaps, [](std::string_view line) {
      const sys::MapsEntry entry = sys::parse_maps_line(line);
      const bool is_system_v = entry.name.starts_with("/SYSV");
      if (!is_system_v && (entry.inode == 0 || !segments::is_in_shm(entry.device, entry.name)))
        return;
      if (entry.name.starts_with(ledger::folders().live)) return;  // the trace may be in /dev/shm
      const Text<32> system_v_name("sysv:", entry.inode);
      attached(entry.span,
               {{is_system_v ? format::kSystemVDevice : entry.device, entry.inode},
                static_cast<int64_t>(entry.span.end - entry.span.begin),
                is_system_v ? system_v_name : before(entry.name, entry.name.rfind(" (deleted)"))},
               nullptr);
    });
  });
}

void count_pages(format::Tick now) {
  lock.run([&] {
    ranges.for_each([](Span pages, Mapping* mapping) {
      if (has_pages_to_count(*mapping))
        mapping->recounted += static_cast<int64_t>(sys::resident_bytes(pages));
    });
    // A mapping that munmap has cut up comes round once for each piece.
    ranges.for_each([&](Span /*pages*/, Mapping* mapping) {
      if (mapping->recounted >= 0)
        set_resident(*mapping, std::exchange(mapping->recounted, -1), now);
    });
    ranges.for_each([](Span /*pages*/, Mapping* mapping) { mapping->recounted = 0; });
  });
}

int64_t allocator_bytes() { return allocator_total.load(kRelaxed); }

void for_each_range(Callback<Span, bool> visit) {
  lock.run([&] {
    ranges.for_each([&](Span pages, Mapping* mapping) { visit(pages, mapping->is_allocators); });
  });
}

}  // namespace leakline::mappings
