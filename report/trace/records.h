// What the readers of ledgers, snapshots and rosters share.
#pragma once

#include "interpose/format/v2.h"
#include "report/trace/ledger.h"

namespace leakline {

// Short input reads as zeros.
template <class T>
T read_as(std::string_view bytes, size_t offset = 0) {
  T value{};
  if (offset < bytes.size())
    std::memcpy(static_cast<void*>(&value), bytes.data() + offset,
                std::min(sizeof value, bytes.size() - offset));
  return value;
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Returns the text up to the next NUL, and removes both.
std::string_view take_string(std::string_view& bytes);
std::vector<std::string> split_at_nuls(std::string_view bytes);

// Returns the file's version. Throws Unreadable unless it is one that we can read.
uint32_t check_magic_and_version(std::string_view bytes, const format::Magic& magic,
                                 std::string_view what);

// These bring a number from a file into a range that no sum can overflow.
float plausible(float value);
int64_t plausible(int64_t value);
bool is_plausible(Amount amount);

// Nothing for a role that a later release has added.
std::optional<Resource> parse_resource(std::string_view record);
std::string serialize_resource(const Resource& resource);

}  // namespace leakline
