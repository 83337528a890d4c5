#include "report/keepers/recorded_blocks.h"

#include <algorithm>

namespace leakline {
namespace {

constexpr Address kAddressMask = (Address{1} << 48) - 1;
constexpr size_t kLinks = 4096;  // at each level of a BlockTable

class TableReader {
 public:
  TableReader(ProcessMemory& memory, size_t most, const std::function<bool(format::Ref)>& is_wanted)
      : memory_(memory), most_(most), is_wanted_(is_wanted) {}

  void read_map(Address map, bool is_heap) {
    map_ = map;
    is_heap_ = is_heap;
    for_each_link(map, [&](size_t top, Address branch) {
      for_each_link(branch, [&](size_t middle, Address leaf) {
        const auto pages = memory_.read_array<std::array<uint64_t, 2>>(leaf, kLinks);
        for (size_t low = 0; low < kLinks; ++low)
          read_page(((top * kLinks + middle) * kLinks + low) * 4096, pages[low][0], pages[low][1]);
      });
    });
  }

  void read_gpu_map(Address map) {
    const size_t first = blocks.size();
    read_map(map, false);
    for (RecordedBlock& block : std::span(blocks).subspan(first))
      block.begin = format::gpu_address_of_key(block.begin);
  }

  void read_shadows(Address table) {
    constexpr size_t kGrain = 32;
    constexpr size_t kRegion = 1 << 20;
    constexpr uint32_t kLong = 63;
    is_heap_ = true;
    for_each_link(table, [&](size_t index, uint64_t word) {
      if (word == 1) return;
      const Address region = ((word >> 48) * kLinks + index) * kRegion;
      const auto slots = memory_.read_array<uint32_t>(word & kAddressMask, kRegion / kGrain + 1);
      for (size_t at = 0; at + 1 < slots.size(); ++at) {
        const uint32_t slot = slots[at];
        const uint32_t length = slot >> 2 & kLong;
        if ((slot & 1) != 0)
          add({region + at * kGrain + Address{slot & 2} * 8,
               length == kLong ? slots[at + 1] >> 1 : length, slot >> 8});
      }
    });
  }

  // A sample takes up only its first word here, since nothing points further into it.
  void read_objects(Address table) {
    if (table == 0) return;
    is_heap_ = false;
    for (const format::ObjectSample& sample :
         memory_.read_array<format::ObjectSample>(table, format::kMostObjectSamples)) {
      if (sample.state == format::ObjectSample::State::counted)
        add({sample.address, kWord, sample.cell, sample.weight});
    }
  }

  std::vector<RecordedBlock> blocks;

 private:
  template <class Visit>
  void for_each_link(Address array, Visit visit) {
    if (array == 0) return;
    const auto links = memory_.read_array<Address>(array, kLinks);
    // Enough for a heap that is spread over a terabyte.
    constexpr size_t kMostArrays = 1 << 16;
    for (size_t index = 0; index < kLinks; ++index) {
      if (links[index] != 0 && ++arrays_ <= kMostArrays) visit(index, links[index]);
    }
  }

  void read_page(Address page, uint64_t first, uint64_t lines) {
    constexpr size_t kPlaces = 512;
    constexpr int kMostRefinements = 8;
    using Line = std::array<uint64_t, 8>;  // seven slots, and the older line
    if (first != 0) add_entry(page, first);
    const size_t count = lines >> 48;
    for (size_t index = 0; index < count && count <= kPlaces; ++index) {
      Address line = (lines & kAddressMask) + index * sizeof(Line);
      for (int age = 0; line != 0 && age < kMostRefinements; ++age) {
        const auto words = memory_.read<Line>(line);
        for (const uint64_t entry : std::span(words).first(7)) {
          if (entry != 0 && entry % kPlaces * count / kPlaces == index) add_entry(page, entry);
        }
        line = words.back();
      }
    }
  }

  void add_entry(Address page, uint64_t entry) {
    constexpr uint64_t kIsLarge = 1 << 27;
    RecordedBlock block = {page + entry % 512 * 8, entry >> 36,
                           static_cast<format::Ref>(entry >> 10) % (1U << 26)};
    if (block.bytes >= kIsLarge) {
      const uint64_t index = block.bytes - kIsLarge;
      const Address branch = memory_.read(map_ + (kLinks + (index >> 20)) * kWord);
      const Address large =
          memory_.read(branch + (index >> 10) % 1024 * kWord) + index % 1024 * 2 * kWord;
      block.bytes = memory_.read(large) & kAddressMask;
      block.weight = memory_.read<uint32_t>(large + kWord);
    }
    add(block);
  }

  void add(RecordedBlock block) {
    block.is_heap = is_heap_;
    if (blocks.size() < most_ || (blocks.size() < most_ + most_ / 4 && is_wanted_(block.cell)))
      blocks.push_back(block);
  }

  ProcessMemory& memory_;
  size_t most_;
  const std::function<bool(format::Ref)>& is_wanted_;
  Address map_ = 0;
  bool is_heap_ = false;
  size_t arrays_ = 0;
};

}  // namespace

std::vector<RecordedBlock> read_recorded_blocks(ProcessMemory& memory, const format::Guide& guide,
                                                size_t most,
                                                const std::function<bool(format::Ref)>& is_wanted) {
  TableReader reader(memory, most, is_wanted);
  for (const Address map : {guide.threads, guide.mappings, guide.pool_blocks, guide.gpu_handles})
    reader.read_map(map, false);
  reader.read_gpu_map(guide.gpu_tensors);
  reader.read_gpu_map(guide.gpu_buffers);
  reader.read_objects(guide.java_objects);
  reader.read_objects(guide.julia_objects);
  reader.read_map(guide.heap_blocks, true);
  reader.read_shadows(guide.shadows);
  std::ranges::sort(reader.blocks);
  return std::move(reader.blocks);
}

}  // namespace leakline
