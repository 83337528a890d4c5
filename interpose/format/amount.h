#pragma once

#include <cstdint>

namespace leakline {

// So many units of one kind, and their bytes. Aligned so that both can change in one store.
struct alignas(16) Amount {
  int64_t count = 0;
  int64_t bytes = 0;

  // Sums wrap, since the reader adds up numbers from damaged files too.
  constexpr Amount& operator+=(Amount other) {
    count = static_cast<int64_t>(static_cast<uint64_t>(count) + static_cast<uint64_t>(other.count));
    bytes = static_cast<int64_t>(static_cast<uint64_t>(bytes) + static_cast<uint64_t>(other.bytes));
    return *this;
  }
  constexpr Amount operator-() const {
    return {static_cast<int64_t>(-static_cast<uint64_t>(count)),
            static_cast<int64_t>(-static_cast<uint64_t>(bytes))};
  }
  constexpr Amount operator+(Amount other) const { return other += *this; }
  constexpr Amount operator-(Amount other) const { return *this + -other; }
  constexpr bool operator==(const Amount&) const = default;
  [[nodiscard]] constexpr bool empty() const { return count == 0 && bytes == 0; }
};

// The larger count and the larger size, which may come from different arguments.
constexpr Amount larger_halves(Amount one, Amount other) {
  return {one.count > other.count ? one.count : other.count,
          one.bytes > other.bytes ? one.bytes : other.bytes};
}

}  // namespace leakline
