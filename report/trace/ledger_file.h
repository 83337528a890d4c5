// One process's ledger as plain, checked data: every index in it is in range.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "interpose/format/ledger.h"
#include "report/base/files.h"

namespace leakline {

using format::Ref;
using format::Tick;

// A binary, or a function of a managed language.
struct Source {
  Language language = Language::native;
  std::string function;
  std::string path;
  std::string build_id;
  int64_t file_size = 0;
  int64_t modified_ns = 0;
  auto operator<=>(const Source&) const = default;
};

// Node 0 is the empty stack, and source 0 is code that belongs to no file.
struct StackNode {
  uint32_t caller = 0;  // an earlier node
  uint32_t source = 0;
  uint64_t place = 0;
  bool operator==(const StackNode&) const = default;
};

// Some of a cell's lost blocks, which can be reached from the lost blocks of each of the holders.
struct LostShare {
  Amount amount;
  std::vector<Ref> holders;
};

struct Cell {
  Ref ref = 0;
  Kind kind = Kind::heap;
  uint16_t flags = 0;
  uint32_t stack = 0;
  Amount amount;
  int64_t sampling_interval = 0;    // the longest among its samples
  std::vector<format::Step> steps;  // its floor, in order of time
  Ref cause = 0;
  Amount lost;
  std::vector<LostShare> lost_shares;
  int64_t collections = 0;
  int64_t collected_bytes = 0;
  int64_t released_bytes = 0;
  int64_t largest_pile = 0;
};

struct Resource : format::Resource {
  std::string name;
  [[nodiscard]] format::Role role() const { return static_cast<format::Role>(head.subtype); }
  [[nodiscard]] bool has(format::ResourceFlag flag) const { return (head.flags & flag) != 0; }
};

// Descriptors that only /proc knows of are counted here. No record can have this place.
inline constexpr Ref kUnseenDescriptors = 1;

struct Ledger {
  format::Header header{};
  std::string host;
  std::vector<std::string> command;
  std::string live_path;
  std::string folder;
  std::vector<Source> sources;
  std::vector<StackNode> nodes;
  std::vector<Cell> cells;          // in order of ref
  std::vector<Resource> resources;  // those that are not live still tell what a site once held
  std::vector<format::Pulse> pulses;
  std::string damage;  // why some of the file was passed over

  [[nodiscard]] bool has(format::Trait trait) const { return (header.traits & trait) != 0; }
  // Null if there is no such cell.
  [[nodiscard]] const Cell* cell(Ref ref) const;
  Cell* cell(Ref ref) { return const_cast<Cell*>(std::as_const(*this).cell(ref)); }
};

// Throws Unreadable if not even the process can be made out.
Ledger parse_ledger(std::string_view bytes);

// These are shared with the snapshot's parser.
void check_magic_and_version(std::string_view bytes, const format::Magic& magic,
                             std::string_view what);
Resource parse_resource(std::string_view record);
bool is_plausible(Amount amount);

}  // namespace leakline
