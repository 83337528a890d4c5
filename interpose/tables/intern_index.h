// A growing map from a hash to a value, for things that are stored once and found again.
// Lock-free; may run in a signal handler. An entry added while the table is being copied can be
// missed, which only makes the caller store an equal thing twice.
#pragma once

#include "interpose/sys/memory.h"

namespace leakline {

class InternIndex {
 public:
  // 0 if there is none.
  [[nodiscard]] uint64_t find(uint64_t key) const {
    const Table* table = table_.load(kAcquire);  // pairs with the exchange in grow()
    if (table == nullptr) return 0;
    key |= kUsed;
    for (size_t step = 0; step < table->capacity; ++step) {
      const Entry& entry = table->at(key + step);
      const uint64_t found = entry.key.load(kRelaxed);
      if (found == key) return entry.value.load(kAcquire);  // pairs with Table::put()
      if (found == 0) break;
    }
    return 0;
  }

  // False if there was no memory. A later value for a key replaces the earlier.
  bool insert(uint64_t key, uint64_t value) {
    Table* table = table_.load(kAcquire);
    if (table == nullptr || table->should_grow()) table = grow(table);
    return table != nullptr && table->put(key | kUsed, value);
  }

 private:
  static constexpr uint64_t kUsed = uint64_t{1} << 63;
  static constexpr size_t kFirstCapacity = 256;

  struct Entry {
    std::atomic<uint64_t> key;
    std::atomic<uint64_t> value;
  };

  struct alignas(64) Table {
    size_t capacity;
    std::atomic<size_t> used;
    std::atomic<bool> growing;

    [[nodiscard]] Entry& at(size_t position) const {
      return pointer_to<Entry>(address_of(this + 1))[position & (capacity - 1)];
    }
    // One thread copies, while the others use the room that is left.
    bool should_grow() {
      const size_t taken = used.load(kRelaxed);
      return taken > capacity * 5 / 8 &&
             (!growing.exchange(true, kRelaxed) || taken > capacity * 7 / 8);
    }
    bool put(uint64_t key, uint64_t value) {
      for (size_t step = 0; used.load(kRelaxed) < capacity * 15 / 16 && step < capacity; ++step) {
        Entry& entry = at(key + step);
        uint64_t found = entry.key.load(kRelaxed);
        if (found == 0 && entry.key.compare_exchange_strong(found, key, kRelaxed)) {
          used.fetch_add(1, kRelaxed);
        } else if (found != key) {
          continue;
        }
        entry.value.store(value, kRelease);
        return true;
      }
      return false;
    }
  };

  // The old table stays mapped, since readers may still be in it.
  Table* grow(Table* old) {
    const size_t capacity = old == nullptr ? kFirstCapacity : old->capacity * 4;
    auto* fresh =
        static_cast<Table*>(sys::allocate_dense(sizeof(Table) + capacity * sizeof(Entry)));
    if (fresh == nullptr) return old;
    fresh->capacity = capacity;
    for (size_t position = 0; old != nullptr && position < old->capacity; ++position) {
      const Entry& entry = old->at(position);
      const uint64_t value = entry.value.load(kAcquire);
      if (value != 0) fresh->put(entry.key.load(kRelaxed), value);
    }
    return table_.compare_exchange_strong(old, fresh) ? fresh : old;
  }

  std::atomic<Table*> table_ = nullptr;
};

}  // namespace leakline
