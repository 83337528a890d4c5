// The vocabulary that the library and the command share. Values are stored in traces: append only.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace leakline {

enum class Kind : uint8_t { heap, mmap, shm, fd, stream, thread, child };
inline constexpr size_t kKindCount = 7;
inline constexpr std::array<Kind, kKindCount> kKinds = {
    Kind::heap, Kind::mmap, Kind::shm, Kind::fd, Kind::stream, Kind::thread, Kind::child};

constexpr size_t index_of(Kind kind) { return static_cast<size_t>(kind); }

constexpr std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, kKindCount> kNames = {"heap",   "mmap",   "shm",  "fd",
                                                               "stream", "thread", "child"};
  return kNames[index_of(kind)];
}

enum class Language : uint8_t { native, python, jvm, julia };
inline constexpr size_t kLanguageCount = 4;

constexpr std::string_view name_of(Language language) {
  constexpr std::array<std::string_view, kLanguageCount> kNames = {"native", "python", "jvm",
                                                                   "julia"};
  return kNames[static_cast<size_t>(language)];
}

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

// Memory is weighed in bytes; the other kinds run out by number.
constexpr bool weighed_in_bytes(Kind kind) {
  return kind == Kind::heap || kind == Kind::mmap || kind == Kind::shm;
}

constexpr int64_t weight_of(Kind kind, Amount amount) {
  return weighed_in_bytes(kind) ? amount.bytes : amount.count;
}

using Totals = std::array<Amount, kKindCount>;

}  // namespace leakline
