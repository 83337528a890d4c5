#include "interpose/kinds/gpu/holdings.h"

#include "interpose/kinds/gpu/cards.h"
#include "interpose/record/block_map.h"
#include "interpose/sys/lock.h"
#include "interpose/tables/ordered_map.h"

namespace leakline::gpu::holdings {
namespace {

constexpr uint64_t kNoContext = 0;
constexpr uint64_t kPrimaryContext = 1;

struct Holding {
  uint64_t since;
  uint64_t bytes;
  uint64_t owner;  // a context, or for a mapping its physical memory
  Ref cell;        // 0 if it is not counted
  int claims;
  Device device;
  Kind kind;
  bool is_segment;
  bool is_host_pool;

  [[nodiscard]] Amount amount() const { return {1, static_cast<int64_t>(bytes)}; }
};

using Table = OrderedMap<Key, Holding>;
using Entry = Table::Map::iterator;

LEAKLINE_PER_PROCESS sys::Lock lock;
LEAKLINE_PER_PROCESS Table table;
LEAKLINE_PER_PROCESS std::atomic<uint64_t> records_made = 0;
// Copies of the table that the command can read from outside the process, in a look for keepers.
LEAKLINE_PER_PROCESS BlockMap buffers;
LEAKLINE_PER_PROCESS BlockMap handles;
LEAKLINE_PER_THREAD bool has_new_memory = false;

void with_table(sys::Task task) {
  const bool has_run = lock.run(
      [&] { table.make_room(1) ? task() : ledger::note_trouble(format::kNoMemory, ENOMEM); });
  if (!has_run) ledger::note_trouble(format::kNoMemory, ENOMEM);
}

// Updates the copies that a look reads. An empty block removes the key from them.
void show_to_looks(Key key, Block block) {
  constexpr uint64_t kLowest = 1 << 16;
  constexpr uint64_t kHighest = uint64_t{1} << 47;
  if (key.sort == Sort::registration || key.sort == Sort::physical ||
      key.sort == Sort::lent_graph || key.value < kLowest || key.value >= kHighest ||
      key.value % 8 != 0)
    return;
  const bool is_memory = key.sort == Sort::memory || key.sort == Sort::mapping;
  BlockMap& map = is_memory ? buffers : handles;
  const uint64_t place = is_memory ? format::key_of_gpu_address(key.value) : key.value;
  (is_memory ? ledger::guide().gpu_buffers : ledger::guide().gpu_handles) = address_of(&map);
  if (block.cell == 0) {
    map.take(place);
  } else {
    map.insert(place, {block.cell, is_memory ? std::max(block.bytes, format::kGpuGrain) : 1});
  }
}

void count_in(Event& event, const Holding& holding, Amount amount) {
  // GPU memory may turn out to be a segment of PyTorch's pool, which is then no longer counted. So
  // its peak is checked only before a release.
  event.add(holding.cell, amount, holding.kind != Kind::gpu);
  if (holding.kind != Kind::gpu) return;
  cards::change(holding.device, amount.bytes, 0);
  has_new_memory = true;
}

Entry erase(Event& event, Entry entry) {
  const Holding& holding = entry->second;
  const int64_t bytes = holding.amount().bytes;
  if (holding.cell != 0) {
    event.check_peak(holding.kind);
    event.remove(holding.cell, holding.amount());
  }
  if (holding.is_segment) cards::lower_reserved(event, holding.device, bytes);
  if (holding.kind == Kind::gpu)
    cards::change(holding.device, -bytes, holding.is_segment ? -bytes : 0);
  show_to_looks(entry->first, {});
  return table->erase(entry);
}

void insert(Event& event, Key key, Holding holding) {
  if (const auto stale = table->find(key); stale != table->end()) erase(event, stale);
  holding.since = records_made.fetch_add(1, kRelaxed);
  holding.claims = 1;
  table->emplace(key, holding);
}

bool drop(Event& event, Key key, uint64_t before) {
  const auto entry = table->find(key);
  if (entry == table->end() || entry->second.since >= before || --entry->second.claims > 0)
    return false;
  erase(event, entry);
  return true;
}

template <class Matches>
void erase_all(const Call& call, Matches matches) {
  Event event;
  with_table([&] {
    for (auto entry = table->begin(); entry != table->end();) {
      const bool ends = entry->second.since < call.began && entry->first.sort != Sort::mapping &&
                        matches(entry->first, entry->second);
      entry = ends ? erase(event, entry) : std::next(entry);
    }
  });
}

Entry first_ending_after(Sort sort, Pointer address) {
  const auto after = table->upper_bound({sort, address});
  if (after == table->begin()) return after;
  const auto& [key, holding] = *std::prev(after);
  return key.sort == sort && key.value + holding.bytes > address ? std::prev(after) : after;
}

bool starts_before(Entry entry, Sort sort, Pointer end) {
  return entry != table->end() && entry->first < Key{sort, end};
}

bool take_as_segment(Event& event, Holding& holding) {
  if (holding.kind != Kind::gpu || std::exchange(holding.is_segment, true)) return false;
  event.add(std::exchange(holding.cell, 0), -holding.amount());
  cards::change(holding.device, 0, holding.amount().bytes);
  return true;
}

}  // namespace

uint64_t moment() { return records_made.load(kRelaxed); }

void acquire(const Call& call, const Acquisition& got) {
  Event event;
  const Ref cell = event.site(got.kind, call.caller, format::flags_of_device(got.device));
  with_table([&] {
    if (const auto held = table->find(got.key); got.may_be_held && held != table->end()) {
      ++held->second.claims;
      return;
    }
    // The CUDA runtime gets the primary context through a private interface that we do not hook. So
    // a context that is not in the table is taken to be the primary one.
    const uint64_t context = address_of(got.context.value_or(nullptr));
    const Holding holding = {.bytes = got.bytes,
                             .owner = !got.context                                ? kNoContext
                                      : table->contains({Sort::context, context}) ? context
                                                                                  : kPrimaryContext,
                             .cell = cell,
                             .device = got.device,
                             .kind = got.kind,
                             .is_host_pool = got.is_host_pool};
    count_in(event, holding, holding.amount());
    insert(event, got.key, holding);
    show_to_looks(got.key, {cell, got.bytes});
  });
}

void add_claim(Key key) {
  with_table([&] {
    if (const auto held = table->find(key); held != table->end()) ++held->second.claims;
  });
}

bool drop_claim(const Call& call, Key key) {
  Event event;
  bool was_last = false;
  with_table([&] { was_last = drop(event, key, call.began); });
  return was_last;
}

void map(Pointer begin, size_t bytes, size_t offset, Physical physical) {
  Event event;
  with_table([&] {
    const auto entry = table->find({Sort::physical, physical});
    if (entry == table->end()) return;
    Holding& memory = entry->second;
    ++memory.claims;
    // Only a mapping tells the size of memory that was imported.
    if (memory.cell != 0 && offset + bytes > memory.bytes) {
      count_in(event, memory, {0, static_cast<int64_t>(offset + bytes - memory.bytes)});
      memory.bytes = offset + bytes;
    }
    insert(event, {Sort::mapping, begin}, {.bytes = bytes, .owner = physical, .kind = Kind::mmap});
    show_to_looks({Sort::mapping, begin}, {memory.cell, bytes});
    has_new_memory = true;
  });
}

void unmap(const Call& call, Pointer begin, size_t bytes) {
  Event event;
  with_table([&] {
    for (auto entry = first_ending_after(Sort::mapping, begin);
         starts_before(entry, Sort::mapping, begin + bytes);) {
      if (entry->second.since >= call.began) {
        ++entry;
        continue;
      }
      drop(event, {Sort::physical, entry->second.owner}, entry->second.since);
      entry = erase(event, entry);
    }
  });
}

void lend(Handle graph) {
  Event event;
  with_table([&] {
    insert(event, {Sort::lent_graph, address_of(graph)}, {.kind = Kind::gpu_handle});
  });
}

std::optional<std::pair<Kind, Device>> memory_of_pool(Handle pool) {
  std::optional<std::pair<Kind, Device>> found;
  with_table([&] {
    const auto entry = table->find({Sort::pool, address_of(pool)});
    if (entry != table->end())
      found = {entry->second.is_host_pool ? Kind::pinned : Kind::gpu, entry->second.device};
  });
  return found;
}

void end_context(const Call& call, Handle context) {
  erase_all(call, [&](Key key, const Holding& holding) {
    return holding.owner == address_of(context) || key == Key{Sort::context, address_of(context)};
  });
}

void empty_primary_context(const Call& call, Device device) {
  erase_all(call, [&](Key /*key*/, const Holding& holding) {
    return holding.owner == kPrimaryContext &&
           (holding.device == device || holding.device == format::kNoDevice);
  });
}

bool take_as_segments(Event& event, Pointer tensor, size_t bytes) {
  bool has_taken = false;
  if (!std::exchange(has_new_memory, false)) return has_taken;
  with_table([&] {
    for (const Sort sort : {Sort::memory, Sort::mapping}) {
      for (auto entry = first_ending_after(sort, tensor);
           starts_before(entry, sort, tensor + bytes); ++entry) {
        const auto memory =
            sort == Sort::memory ? entry : table->find({Sort::physical, entry->second.owner});
        if (memory != table->end() && take_as_segment(event, memory->second)) has_taken = true;
        show_to_looks(entry->first, {});
      }
    }
  });
  return has_taken;
}

}  // namespace leakline::gpu::holdings
