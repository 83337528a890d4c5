#pragma once

#include <cstdint>

namespace leakline {

// Adds a value to a hash. `hash` has to be 0 or a hash itself, since the two are xored first: start
// from plain values with hash_of(). Among a million stacks, two collide once in 30 million runs.
constexpr uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product =
      static_cast<__uint128_t>(hash ^ value ^ 0xa0761d6478bd642f) * 0xe7037ed1a0b428db;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

template <class... More>
constexpr uint64_t mix(uint64_t hash, uint64_t value, More... more) {
  return mix(mix(hash, value), more...);
}

template <class... Values>
constexpr uint64_t hash_of(Values... values) {
  return mix(0, values...);
}

}  // namespace leakline
