// A cache of fixed size from one nonzero word to another. Wait-free; may run in a signal handler.
// The key is stored xored with a scramble of the value, so two racing writers leave an entry that
// matches no key. Its first entries share a few pages, which spares a short process page faults.
#pragma once

#include <algorithm>

#include "interpose/sys/raw.h"

namespace leakline {

template <int kSetBits>
class LossyCache {
 public:
  // 0 if there is none.
  [[nodiscard]] uint64_t find(uint64_t key) const {
    for (const Entry& entry : sets_[index_of(key)].ways) {
      const uint64_t value = entry.value.load(kAcquire);  // pairs with insert()
      if ((entry.sealed_key.load(kRelaxed) ^ scramble(value)) == key) return value;
    }
    return 0;
  }

  void insert(uint64_t key, uint64_t value) {
    const uint32_t count = inserted_.fetch_add(1, kRelaxed);
    // The cache now starts to use all its sets. Most existing entries are then in the wrong set, so
    // they miss until they are inserted again.
    if (count == kSmallSets) wide_mask_.store(sets_.size() - 1, kRelaxed);
    auto& ways = sets_[index_of(key)].ways;
    Entry* chosen = &ways[count % ways.size()];
    for (size_t way = ways.size(); way-- > 0;) {
      if (ways[way].value.load(kRelaxed) == 0) chosen = &ways[way];
    }
    chosen->sealed_key.store(key ^ scramble(value), kRelaxed);
    chosen->value.store(value, kRelease);
  }

  template <class IsStale>
  void erase_if(IsStale is_stale) {
    for (size_t set = 0; set <= mask(); ++set) {
      for (Entry& entry : sets_[set].ways) {
        const uint64_t value = entry.value.load(kRelaxed);
        if (value == 0 || !is_stale(entry.sealed_key.load(kRelaxed) ^ scramble(value))) continue;
        entry.sealed_key.store(0, kRelaxed);
        entry.value.store(0, kRelaxed);
      }
    }
  }

 private:
  static constexpr uint32_t kSmallSets = 256;

  struct Entry {
    std::atomic<uint64_t> sealed_key;
    std::atomic<uint64_t> value;
  };
  struct alignas(64) Set {
    std::array<Entry, 4> ways;
  };

  static uint64_t scramble(uint64_t value) { return value * 0xd6e8feb86659fd93; }
  [[nodiscard]] size_t mask() const { return wide_mask_.load(kRelaxed) | (kSmallSets - 1); }
  [[nodiscard]] size_t index_of(uint64_t key) const {
    return (key * 0x9E3779B97F4A7C15 >> 40) & mask();
  }

  std::atomic<size_t> wide_mask_ = 0;
  alignas(64) std::atomic<uint32_t> inserted_ = 0;
  std::array<Set, size_t{1} << kSetBits> sets_{};
};

}  // namespace leakline
