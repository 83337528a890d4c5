// The kinds of resource. A new kind is a row here and a folder in kinds/.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "interpose/format/amount.h"

namespace leakline {

// Which of a kind's two numbers tells how much of it there is.
enum class Weight : uint8_t {
  bytes_only,  // its units never run out by number
  bytes_first,
  count_first,
  count_only,  // it has no bytes
};

// What a process can run out of. A ledger stores the room that is left of each, in this order.
enum class Limit : uint8_t {
  descriptors,
  shm_bytes,
  shm_files,
  memory,
  mappings,
  tasks,
  address_space,
  memory_high,     // the cgroup's mark above which the kernel throttles it
  gpu_memory,      // each card has a record of its own
  temporary_disk,  // each temporary file's record has the room at the time
  java_heap,       // -Xmx, which is in the record of that heap
  none,
};
inline constexpr size_t kLimitCount = static_cast<size_t>(Limit::none);

struct KindRow {
  std::string_view name{};   // only if it is not the enumerator's
  std::string_view one;      // "1 block"
  std::string_view many;     // "2 blocks"
  std::string_view in_full;  // "+5 heap blocks/s"
  Weight weight;
  // When one line leaks several kinds, the kind with the lowest precedence leads the finding, since
  // such a resource tends to hold the others.
  int precedence;
  bool is_sampled = false;
  // Whether the record of a site that holds nothing may be reused. That is safe unless other
  // records or processes refer to the site.
  bool has_reusable_sites = true;
  bool has_device = false;  // each site is of one GPU
  struct Use {
    Limit limit = Limit::none;
    int per_unit = 1;
  };
  std::array<Use, 4> uses_up{};
};

// A row's place is stored in traces, so a new row goes last.
// clang-format off
#define LEAKLINE_KINDS(ROW) \
  ROW(heap, .one = "block", .many = "blocks", .in_full = "heap blocks", \
      .weight = Weight::bytes_only, .precedence = 70, .is_sampled = true, \
      .uses_up = {{{Limit::memory}, {Limit::memory_high}, {Limit::address_space}, {Limit::java_heap}}}) \
  ROW(mmap, .one = "mapping", .many = "mappings", .in_full = "mappings", \
      .weight = Weight::bytes_first, .precedence = 60, \
      .uses_up = {{{Limit::memory}, {Limit::memory_high}, {Limit::address_space}, {Limit::mappings}}}) \
  ROW(shm, .one = "object", .many = "objects", .in_full = "shared-memory objects", \
      .weight = Weight::bytes_first, .precedence = 30, .has_reusable_sites = false, \
      .uses_up = {{{Limit::shm_bytes}, {Limit::shm_files}, {Limit::memory}, {Limit::memory_high}}}) \
  ROW(fd, .one = "descriptor", .many = "descriptors", .in_full = "descriptors", \
      .weight = Weight::count_first, .precedence = 50, \
      .uses_up = {{{Limit::descriptors}}}) \
  ROW(stream, .one = "stream", .many = "streams", .in_full = "streams", \
      .weight = Weight::count_only, .precedence = 40) \
  ROW(thread, .one = "thread", .many = "threads", .in_full = "threads", \
      .weight = Weight::count_only, .precedence = 20, .has_reusable_sites = false, \
      .uses_up = {{{Limit::mappings, 2}, {Limit::tasks}}}) \
  ROW(child, .one = "child process", .many = "child processes", .in_full = "child processes", \
      .weight = Weight::count_only, .precedence = 10, .has_reusable_sites = false, \
      .uses_up = {{{Limit::tasks}}}) \
  ROW(gpu, .one = "buffer", .many = "buffers", .in_full = "GPU buffers", \
      .weight = Weight::bytes_first, .precedence = 52, .has_device = true, \
      .uses_up = {{{Limit::gpu_memory}}}) \
  ROW(pinned, .one = "buffer", .many = "buffers", .in_full = "pinned buffers", \
      .weight = Weight::bytes_first, .precedence = 54, .has_device = true, \
      .uses_up = {{{Limit::memory}, {Limit::memory_high}}}) \
  ROW(gpu_handle, .name = "gpu-handle", .one = "handle", .many = "handles", \
      .in_full = "GPU handles", .weight = Weight::count_only, .precedence = 56, .has_device = true) \
  ROW(file, .one = "file", .many = "files", .in_full = "temporary files", \
      .weight = Weight::count_first, .precedence = 35, \
      .uses_up = {{{Limit::temporary_disk}}}) \
  /* A new row goes above this line. */
// clang-format on

#define LEAKLINE_ENUMERATOR(name, ...) name,
#define LEAKLINE_VALUE(name, ...) Kind::name,
#define LEAKLINE_NAME(kind, ...) \
  KindRow{__VA_ARGS__}.name.empty() ? std::string_view(#kind) : KindRow{__VA_ARGS__}.name,
#define LEAKLINE_ROW(name, ...) KindRow{__VA_ARGS__},
enum class Kind : uint8_t { LEAKLINE_KINDS(LEAKLINE_ENUMERATOR) };
inline constexpr std::array kKinds = {LEAKLINE_KINDS(LEAKLINE_VALUE)};
inline constexpr std::array kKindNames = {LEAKLINE_KINDS(LEAKLINE_NAME)};
inline constexpr std::array kKindRows = {LEAKLINE_KINDS(LEAKLINE_ROW)};
#undef LEAKLINE_ENUMERATOR
#undef LEAKLINE_VALUE
#undef LEAKLINE_NAME
#undef LEAKLINE_ROW
inline constexpr size_t kKindCount = kKinds.size();

constexpr size_t index_of(Kind kind) { return static_cast<size_t>(kind); }
constexpr std::string_view name_of(Kind kind) { return kKindNames[index_of(kind)]; }
constexpr const KindRow& row_of(Kind kind) { return kKindRows[index_of(kind)]; }

// Spaces that make a kind's name as wide as a column of names.
constexpr size_t padding_after(Kind kind) {
  constexpr size_t kColumn = 8;
  return name_of(kind).size() < kColumn ? kColumn - name_of(kind).size() : 1;
}

constexpr bool has_only_bytes(Kind kind) { return row_of(kind).weight == Weight::bytes_only; }
// Memory is weighed in bytes, and the other kinds run out by number.
constexpr bool weighed_in_bytes(Kind kind) {
  return has_only_bytes(kind) || row_of(kind).weight == Weight::bytes_first;
}
constexpr bool is_cuda_memory(Kind kind) {
  return row_of(kind).has_device && weighed_in_bytes(kind);
}
constexpr int64_t weight_of(Kind kind, Amount amount) {
  return weighed_in_bytes(kind) ? amount.bytes : amount.count;
}

using Totals = std::array<Amount, kKindCount>;

}  // namespace leakline
