// Arrow's memory pools, over whichever allocator the program has chosen.
#include "interpose/format/settings.h"
#include "interpose/kinds/heap/heap.h"
#include "interpose/pools/adapters.h"
#include "interpose/pools/pool_blocks.h"
#include "interpose/sys/text.h"

namespace leakline::pools {
namespace {

constexpr uint64_t kNewestKnown = 27;
constexpr size_t kWord = sizeof(uintptr_t);
// From a virtual table's pointer to its type, past the two destructors.
constexpr size_t kTypeToMethods = 3 * kWord;

// Like arrow::Status it is returned in memory, which takes a copy constructor.
struct Status {
  // NOLINTNEXTLINE(modernize-use-equals-default)
  Status(const Status& other) : error(other.error) {}
  void* error;
};

struct Methods {
  Status (*allocate)(void* pool, int64_t bytes, int64_t alignment, void** block);
  Status (*reallocate)(void* pool, int64_t old_bytes, int64_t bytes, int64_t alignment,
                       void** block);
  void (*release)(void* pool, void* block, int64_t bytes, int64_t alignment);
  bool operator==(const Methods&) const = default;
};
using Words = std::array<uintptr_t, 3>;

// One for each allocator, with and without its checks, in each libarrow of the process.
constinit std::array<Methods, 12> originals{};

template <class Call>
auto inside_arrow(Call call) {
  const Inside inside(Pool::arrow);
  return call();
}

template <size_t kIndex>
constexpr Methods kHooks = {
    [](void* pool, int64_t bytes, int64_t alignment, void** block) {
      const Status status =
          inside_arrow([&] { return originals[kIndex].allocate(pool, bytes, alignment, block); });
      if (status.error == nullptr) record(Pool::arrow, *block, bytes, arch::caller());
      return status;
    },
    [](void* pool, int64_t old_bytes, int64_t bytes, int64_t alignment, void** block) {
      const void* old = *block;
      const Block taken = take(old);
      const Status status = inside_arrow(
          [&] { return originals[kIndex].reallocate(pool, old_bytes, bytes, alignment, block); });
      if (status.error == nullptr) record(Pool::arrow, *block, bytes, arch::caller());
      status.error == nullptr ? heap::drop(taken) : put_back(old, taken);
      return status;
    },
    [](void* pool, void* block, int64_t bytes, int64_t alignment) {
      heap::drop(take(block));
      inside_arrow([&] { originals[kIndex].release(pool, block, bytes, alignment); });
    }};

constexpr auto kAllHooks = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{kHooks<kIndex>...};
}
(std::make_index_sequence<originals.size()>());

bool hook_table(const loader::RelocatedData& data, uintptr_t place) {
  const auto methods = peek<Methods>(place);
  const auto slot = std::ranges::find_if(
      originals, [&](const Methods& known) { return known == methods || known == Methods{}; });
  if (slot == originals.end()) return false;
  *slot = methods;
  return data.write(place, std::bit_cast<Words>(kAllHooks[slot - originals.begin()]));
}

// The pools' classes are not exported, so we find them by their base. A class's type_info has its
// name in the second word and its base in the third. Returns how many tables were hooked.
int hook_descendants(const loader::RelocatedData& data, uintptr_t type, bool is_allocator,
                     uintptr_t derived_mark) {
  int hooked = 0;
  data.for_each_place_of(type, [&](uintptr_t place) {
    const uintptr_t before = peek(place - kWord);
    if (before == 0 && is_allocator) {
      hooked += hook_table(data, place + kTypeToMethods) ? 1 : 0;
    } else if (peek(place - 2 * kWord) == derived_mark &&
               (is_allocator || contains(pointer_to<char>(before), "BaseMemoryPoolImpl"))) {
      hooked += hook_descendants(data, place - 2 * kWord, true, derived_mark);
    }
  });
  return hooked;
}

}  // namespace

Offer hook_arrow(std::string_view file_name, const loader::ElfObject& object) {
  if (!file_name.starts_with("libarrow.") && !file_name.starts_with("libarrow-"))
    return Offer::other_library;
  // The file of release 18.1 is libarrow.so.1801.
  const size_t suffix = file_name.find(".so.");
  file_name.remove_prefix(suffix == std::string_view::npos ? file_name.size() : suffix + 4);
  const uint64_t release = format::parse_number(take_field(file_name, '.')).value_or(0) / 100;
  // An exported pool shows that the methods have the order and the parameters that we expect.
  const uintptr_t table = object.address("_ZTVN5arrow17LoggingMemoryPoolE");
  const Words expected = {object.address("_ZN5arrow17LoggingMemoryPool8AllocateEllPPh"),
                          object.address("_ZN5arrow17LoggingMemoryPool10ReallocateElllPPh"),
                          object.address("_ZN5arrow17LoggingMemoryPool4FreeEPhll")};
  if (release > kNewestKnown || table == 0 ||
      peek<Words>(table + kWord + kTypeToMethods) != expected)
    return Offer::unknown_version;
  const uintptr_t type = peek(table + kWord);
  const int hooked =
      hook_descendants(loader::RelocatedData(object), peek(type + 2 * kWord), false, peek(type));
  return hooked > 0 ? Offer::hooked : Offer::unknown_version;
}

}  // namespace leakline::pools
