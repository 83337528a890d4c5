// One process's ledger as plain, checked data: every index in it is in range. No struct here
// has a layout on disk, so the rest of the command is the same for every format version.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "interpose/format/timeline.h"
#include "report/base/files.h"

namespace leakline {

using format::Ref;
using format::Tick;

// Fixed once the process has started.
struct Identity {
  uint64_t id = 0;
  uint64_t job = 0;
  uint64_t forked_from = 0;  // an id; 0 after exec
  uint64_t boot = 0;         // a hash of the kernel's boot id
  uint64_t pid_namespace = 0;
  int64_t start_unix_ns = 0;
  int64_t start_monotonic_ns = 0;
  int pid = 0;
  int parent_pid = 0;
  int rank = -1;  // -1 for none
};

// From `tick` until the next change, a cell never held less than this.
struct FloorChange {
  Tick tick = 0;
  float count = 0;
  float bytes = 0;
  float acquired = 0;  // the units that it had acquired by then; 0 in format 1
};

// How many units a cell had acquired by `tick`.
struct Progress {
  Tick tick = 0;
  float acquired = 0;
};

// A process's resident memory at one moment, as the kernel counts it, in bytes.
struct Reading {
  Tick tick = 0;
  float anonymous = 0;
  float file = 0;
  float shared = 0;
  float highest = 0;    // of the three together, so far; 0 if unknown
  float discount = -1;  // the part of them that is counted for other processes; -1 if unknown
  float inherited = 0;  // the part of `anonymous` that a forked child still shares

  [[nodiscard]] double resident() const { return double{anonymous} + file + shared; }
};

// What a process has measured of itself, in bytes but for `counts`.
struct Pulse : Reading {
  float copied_on_write = 0;
  float allocator_free = 0;
  float most_heap = 0;      // since the pulse before
  float own_anonymous = 0;  // what leakline itself takes
  float own_ledger = 0;
  float cpu_seconds = 0;
  float waits = 0;
  std::array<float, kKindCount> counts{};
  std::array<float, kKindCount> bytes{};
};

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
  uint32_t during = 0;  // on a library's thread, the stack that the user's code was at meanwhile
  Amount amount;
  int64_t sampling_interval = 0;   // the longest among its samples
  std::vector<FloorChange> floor;  // in order of time
  // The same for a cell that is in no total, whose `amount` and `floor` are empty.
  std::vector<FloorChange> uncounted;
  double acquired = 0;  // units, in all its life; 0 in format 1
  // When it acquired them, if the ledger has kShortIntervals. It is sparse where the floor is
  // level.
  std::vector<Progress> progress;
  // For mappings the pages that were resident, and for large heap blocks those that were not.
  std::vector<FloorChange> pages;
  Amount at_peak;      // at Ledger::peak_tick
  Amount at_refusal;   // gpu: at Ledger::refusal, if a card was full then
  Amount at_teardown;  // when a runtime began to shut down
  Ref cause = 0;
  Amount lost;
  std::vector<LostShare> lost_shares;
  int64_t collections = 0;
  int64_t collected_bytes = 0;
  int64_t released_bytes = 0;
  int64_t largest_pile = 0;
  bool holds_classes = false;
  std::vector<std::vector<std::string>> cycles;  // for each that was looked at, its members' files

  [[nodiscard]] Pool pool() const { return format::pool_in(flags); }
  [[nodiscard]] std::optional<int> device() const {
    const int device = row_of(kind).has_device ? format::device_in(flags) : format::kNoDevice;
    return format::is_device(device) ? std::optional(device) : std::nullopt;
  }
  [[nodiscard]] bool has(format::CellFlag flag) const { return (flags & flag) != 0; }
  // Memory that a hooked pool has taken from the system, to serve its blocks from.
  [[nodiscard]] bool is_segment() const {
    return pool() != Pool::none && pool() != Pool::python &&
           (kind == Kind::mmap || has(format::kUncounted));
  }
};

// One resource other than a heap block.
struct Resource {
  format::Role role = format::Role::descriptor;
  uint16_t flags = 0;
  Ref cell = 0;
  std::string name;
  Tick tick = 0;
  int64_t number = 0;  // a descriptor, the pid of a child or a launch, or the room on a file's disk
  int64_t bytes = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t creator_process = 0;  // segment: who made it, and at which of their cells
  Ref creator_cell = 0;
  int killing_signal = 0;     // launch, death
  uint64_t command_hash = 0;  // launch by system or popen
  bool was_launched = false;  // child: it was started to run another program

  [[nodiscard]] bool has(format::ResourceFlag flag) const { return (flags & flag) != 0; }
};

// A call that failed because the process had reached a limit.
struct Refusal {
  Tick tick = 0;
  Limit limit = Limit::memory;
  Ref cell = 0;
  int64_t bytes = 0;
};

// One GPU as a process saw it, in bytes. Each is 0 if unknown.
struct Card {
  int64_t capacity = 0;
  int64_t reserved = 0;  // by PyTorch's allocator
  int64_t room = 0;      // above the most that the process has lately held
};

// What a command that watched the process has learnt of its end. Each is 0 if unknown.
struct Death {
  int signal = 0;
  int64_t oom_kills = 0;  // in its cgroup while it lived
  float highest = 0;
};

// Descriptors that only /proc knows of are counted here. No record can have this place.
inline constexpr Ref kUnseenDescriptors = 1;

struct Ledger {
  Identity identity;
  uint32_t troubles = 0;
  uint32_t traits = 0;
  uint32_t runtimes = 0;          // a bit per Language
  uint32_t unknown_runtimes = 0;  // likewise, for versions that the library could not read
  int exit_status = 0;
  Tick last_event = 0;
  Tick teardown = 0;                        // when the runtime began to shut down; 0 if it has not
  std::array<int64_t, kLimitCount> room{};  // left of each Limit at room_tick; 0 where unknown
  Tick room_tick = 0;
  uint32_t sweeps = 0;  // how often the library has set records free for reuse
  std::string host;
  std::vector<std::string> command;
  std::string live_path;
  std::string folder;
  std::vector<Source> sources;
  std::vector<StackNode> nodes;
  std::vector<Cell> cells;          // in order of ref
  std::vector<Resource> resources;  // those that are not live still tell what a site once held
  std::vector<Pulse> pulses;
  std::vector<Reading> readings;  // taken from outside
  Totals most{};                  // of each kind at once
  std::array<Tick, kKindCount> most_tick{};
  Tick peak_tick = 0;  // 0 if no peak was saved
  std::optional<Refusal> refusal;
  std::map<int, Card> cards;              // by device
  int64_t untested_in_runtimes_heap = 0;  // in bytes
  // Of the JVM's or Julia's heap, and of its old objects too; 0 if none was seen.
  Tick last_full_collection = 0;
  int first_rank = -1;  // as its launcher gave it, with the number of ranks or 0
  int world_size = 0;
  bool has_own_rank = false;  // the program set it, after its start
  std::vector<Ref> fillers;   // for each container that a look has watched, the cell that grew it
  Death death;
  std::string oom_counter;  // the cgroup's file that counts OOM kills
  int64_t oom_kills_before = 0;
  std::string damage;  // why some of the file was passed over

  [[nodiscard]] bool has(format::Trait trait) const { return (traits & trait) != 0; }
  [[nodiscard]] bool has_runtime(Language language) const {
    return (runtimes >> static_cast<int>(language) & 1) != 0;
  }
  [[nodiscard]] bool has_unknown_version_of(Language language) const {
    return (unknown_runtimes >> static_cast<int>(language) & 1) != 0;
  }
  // Of the interval over which a floor was taken at that time.
  [[nodiscard]] Tick interval_width(Tick tick) const {
    return has(format::kShortIntervals) ? format::interval_width(tick) : format::even_width(tick);
  }
  // What is left of a limit for a site on that device; 0 if that is unknown.
  [[nodiscard]] int64_t room_for(Limit limit, std::optional<int> device) const {
    if (limit != Limit::gpu_memory)
      return limit == Limit::none ? 0 : room[static_cast<size_t>(limit)];
    const auto card = cards.find(device.value_or(format::kNoDevice));
    return card == cards.end() ? 0 : card->second.room;
  }
  // Null if there is no such cell.
  [[nodiscard]] const Cell* cell(Ref ref) const;
  Cell* cell(Ref ref) { return const_cast<Cell*>(std::as_const(*this).cell(ref)); }
};

}  // namespace leakline
