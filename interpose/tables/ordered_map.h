// std::map on the library's own memory. Not thread-safe: its owner holds a lock.
#pragma once

#include <map>
#include <optional>

#include "interpose/sys/memory.h"

namespace leakline {

// Without exceptions an allocation must not fail, so the nodes are set aside beforehand.
class NodePool {
 public:
  static constexpr size_t kNodeBytes = 128;

  bool set_aside(size_t count) {
    while (spare_count_ < count) {
      void* node = sys::allocate(kNodeBytes);
      if (node == nullptr) return false;
      give(node);
    }
    return true;
  }
  void* take() {
    --spare_count_;
    return std::exchange(spare_, *static_cast<void**>(spare_));
  }
  void give(void* node) {
    ++spare_count_;
    *static_cast<void**>(node) = std::exchange(spare_, node);
  }

 private:
  void* spare_ = nullptr;
  size_t spare_count_ = 0;
};

template <class T>
struct PoolAllocator {
  using value_type = T;
  NodePool* pool;

  explicit PoolAllocator(NodePool* source) : pool(source) {}
  template <class Other>
  PoolAllocator(const PoolAllocator<Other>& other) : pool(other.pool) {}

  T* allocate(size_t /*count*/) {
    static_assert(sizeof(T) <= NodePool::kNodeBytes);
    return static_cast<T*>(pool->take());
  }
  void deallocate(T* node, size_t /*count*/) { pool->give(node); }
  bool operator==(const PoolAllocator&) const = default;
};

// Valid when zeroed and never destroyed, like all per-process state.
template <class Key, class Value>
class OrderedMap {
 public:
  using Map = std::map<Key, Value, std::less<>, PoolAllocator<std::pair<const Key, Value>>>;

  // Call before adding up to `count` entries. False if there is no memory.
  bool make_room(size_t count) { return pool_.set_aside(count); }

  Map& operator*() {
    if (map_ == nullptr) map_ = new (storage_.data()) Map(typename Map::allocator_type(&pool_));
    return *map_;
  }
  Map* operator->() { return &**this; }

 private:
  NodePool pool_;
  Map* map_ = nullptr;
  alignas(Map) std::array<char, sizeof(Map)> storage_{};
};

}  // namespace leakline
