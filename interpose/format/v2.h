// The layouts of format 2, which is the one that we write. docs/trace-format.md describes it.
// A new fact goes into a new type of record, after the end of a cell or a note, or into a flag
// that no reader has used: a reader skips what it does not know. Any other change needs a new
// version.
#pragma once

#include <cstring>

#include "interpose/format/guide.h"
#include "interpose/format/timeline.h"

namespace leakline::format {

using Magic = std::array<char, 8>;
inline constexpr Magic kLedgerMagic = {'L', 'K', 'L', 'N', 'L', 'D', 'G', 'R'};
inline constexpr uint32_t kVersion = 2;
inline constexpr Magic kSnapshotMagic = {'L', 'K', 'L', 'N', 'S', 'N', 'A', 'P'};
inline constexpr Magic kMarkMagic = {'L', 'K', 'L', 'N', 'M', 'A', 'R', 'K'};
inline constexpr Magic kRosterMagic = {'L', 'K', 'L', 'N', 'R', 'O', 'S', 'T'};

// Records start and end on cache lines, so that threads do not share the counters' lines.
inline constexpr size_t kLine = 64;

// The room that was left at `tick`; 0 where unknown.
struct Limits {
  std::array<int64_t, 6> room;  // by Limit; the header has the later ones
  int64_t tick;
};

// Fixed once the process has started.
struct Identity {
  uint64_t id;
  uint64_t job;
  uint64_t forked_from;  // an id; 0 after exec
  uint64_t boot;         // a hash of the kernel's boot id
  uint64_t pid_namespace;
  int64_t start_unix_ns;
  int64_t start_monotonic_ns;
  int32_t pid;
  int32_t parent_pid;
  int32_t rank;  // -1 for none
  int32_t unused;
  std::array<char, 72> host;
};

struct alignas(kLine) Header {
  Magic magic;
  uint32_t version;
  uint32_t identity_check;
  Identity identity;
  Ref command;    // Text: the arguments, each ended by a NUL
  Ref live_path;  // Text: where the ledger is kept current, if this file is a copy
  Ref pulses;
  uint32_t troubles;
  uint32_t traits;
  uint32_t runtimes;          // a bit per Language
  uint32_t unknown_runtimes;  // likewise, for versions that we cannot read
  int32_t exit_status;
  Tick last_event;
  Tick teardown;  // when the runtime began to shut down; 0 if it has not
  uint32_t forks;
  Ref used;
  Ref reserved;  // the file is at least this long
  Ref folder;    // Text: the trace folder, if there is a live_path
  Limits limits;
  uint32_t sweeps;      // how often records have been set free for reuse
  uint8_t in_snapshot;  // the command sets this and the cells' flag of the same name
  uint32_t
      world_size : 24;  // how many ranks the launcher that gave identity.rank has; 0 if unknown
  std::array<int64_t, 2> more_room;
  Ref peaks;
  Ref watch;
  Ref oom_counter;            // Text: the cgroup's file that counts its OOM kills
  uint32_t oom_kills_before;  // what it said when the process first looked
  Ref guide;
  int32_t later_rank;  // one more than a rank that the program has set; -1 if that made it unknown
};
inline constexpr Ref kFirstRecord = sizeof(Header) / kLine;

enum class Type : uint8_t {
  pending,  // space that is not yet filled, or is free for reuse
  text,
  module,
  function,
  nodes,
  cell,
  history,
  note,
  resource,
  pulses,
  lost_share,
  pages,
  peaks,
  watch,
  cycle_members,
  guide,
  card,
  runtime_heap,
  first_unknown,
};

struct alignas(8) Head {
  uint16_t lines;
  Type type;
  uint8_t subtype;  // a Kind for a Cell, a Role for a Resource, a Language for a Function, the
                    // device for a Card, and a Pool for a RuntimeHeap
  uint16_t flags;
  union {
    uint16_t check;  // of the body, for the types that never change
    struct {
      uint8_t in_snapshot;  // so the record is never reused
      uint8_t is_idle;      // it has been empty and unused since the last sweep
    } cell;
    uint16_t stack_check;  // Resource: tells whether the cell of one that is not live was reused
  };
};

constexpr bool is_immutable(Type type) { return type >= Type::text && type <= Type::nodes; }

inline uint32_t checksum(const void* data, size_t bytes) {
  uint64_t sum = bytes;
  for (size_t at = 0; at + sizeof sum <= bytes; at += sizeof sum) {
    uint64_t word = 0;
    std::memcpy(&word, static_cast<const char*>(data) + at, sizeof word);
    sum = std::rotl((sum ^ word) * 0x9E3779B97F4A7C15, 29);
  }
  return static_cast<uint32_t>(sum ^ (sum >> 32));
}

inline uint16_t body_check(const Head* head) {
  return static_cast<uint16_t>(checksum(head + 1, head->lines * kLine - sizeof(Head)));
}

// What follows a record's fixed part.
template <class Item, class Record>
auto* tail_of(Record* record) {
  using Result = std::conditional_t<std::is_const_v<Record>, const Item, Item>;
  return reinterpret_cast<Result*>(record + 1);
}

struct Text {  // followed by the bytes
  Head head;
  uint64_t length;
};

struct Module {  // followed by the path
  Head head;
  int64_t file_size;  // with modified_ns, identifies a binary that has no build id
  int64_t modified_ns;
  uint8_t build_id_length;
  std::array<uint8_t, kMaxBuildId> build_id;
};

struct Function {  // followed by the name and the file, each ended by a NUL
  Head head;
};

// One frame. Stacks share their outer frames.
struct Node {
  NodeId caller;
  Ref source;      // a Module, a Function, or 0 for generated code
  uint64_t place;  // a return address as the module's file numbers it, or a line
};

struct Nodes {  // followed by the nodes
  Head head;
  uint64_t count;
};

// The live counters of one kind and stack. Each thread has cells of its own, so a site can have
// several.
struct Cell {
  Head head;
  NodeId stack;
  uint16_t owner;         // the one thread slot that writes `local`
  uint8_t closing;        // a writer is adding to the history
  uint8_t interval_log2;  // of the longest sampling interval among its samples, or their mean
  Amount local;
  Amount shared;      // everyone else's changes; the cell holds the sum of both
  float floor_count;  // the lowest so far in the interval that ends at interval_end
  float floor_bytes;
  Tick interval_end;
  Ref history;
  // Format 1's cells end here.
  Amount at_peak;  // at Peaks::state_tick
  uint64_t acquired;
  float acquired_before;  // the interval that ends at interval_end
  Ref during;  // on a library's thread, a cell with the stack that the user's code was at meanwhile
  Amount at_refusal;   // gpu: at Peaks::refused_tick, if a card was full then
  Amount at_teardown;  // when a runtime began to shut down; empty if none has
};

// A record of type `pages` has a Cell's layout, and in `stack` the cell that it describes. For
// mappings it counts the pages that are resident, and for large heap blocks those that are not.
using Pages = Cell;

// From `tick` until the next FloorChange, a cell never held less than this. A FloorChange that
// repeats the previous floor is stored only to tell when the cell was acquiring.
struct FloorChange {
  Tick tick;
  float count;
  float bytes;
  float acquired;  // the units that it had acquired by then
};

struct History {  // followed by the FloorChanges
  Head head;
  uint32_t count;
  uint32_t step_bytes;  // 0 in format 1, whose FloorChanges end before `acquired`
};

// Facts that few cells have. The head's flags count the attempts to record the cell's CycleMembers.
struct Note {
  // The top bit of those flags is no part of the count.
  static constexpr uint16_t kHoldsClasses = 1U << 15;

  Head head;
  Ref cell;
  Ref cause;  // the cell of the segment that this one holds, or of the thread that it ran on
  int64_t lost_bytes;
  uint32_t lost_count;
  uint32_t collections;     // runs of the cycle collector that released something
  int64_t collected_bytes;  // released by them
  int64_t released_bytes;   // released otherwise, since the first of them
  float largest_pile;       // the most bytes that one of them released
  float pile;
  uint32_t collected_count;
  uint32_t count_after_collection;
};

// Some of a cell's lost blocks, which can be reached from the lost blocks of each of these cells.
struct LostShare {  // followed by those cells
  Head head;
  Ref cell;
  uint32_t holder_count;
  int64_t count;
  int64_t bytes;
};

// Code that took part in a reference cycle which held one of the cell's blocks.
struct CycleMembers {
  Head head;
  Ref cell;
  std::array<Ref, 13> functions;  // 0 where there are fewer
};

// One resource other than a heap block. Records are reused once they are no longer live.
struct Resource {  // followed by the name, if the record is longer than a line
  Head head;
  Ref next;  // the writer's free list
  Ref cell;
  union {
    int64_t number;  // the descriptor, or the pid of a child or launch; 0 if that is unknown
    int64_t room;    // file: the free bytes of its file system as it was made
    int64_t claims;  // thread: what still keeps it outstanding
  };
  union {
    int64_t bytes;
    int64_t killing_signal;  // launch, death
  };
  union {
    uint64_t device;
    uint64_t routine;  // thread
  };
  union {
    uint64_t inode;
    uint64_t argument;      // thread
    uint64_t command_hash;  // launch by system or popen
    uint64_t shell_launch;  // stream from popen
  };
  uint64_t creator_process;  // segment: who made it
  union {
    Ref creator_cell;  // segment: at which of their cells
    Ref launch;        // child
    Ref child_cell;    // stream from popen
  };
  Tick tick;
};

// The whole process at one moment, in bytes unless it is a count.
struct Pulse {
  Tick tick;
  float anonymous;
  float file;
  float shared;
  float copied_on_write;  // in a forked child
  float allocator_free;   // what the allocator has from the system and has not handed out
  float inherited;        // the part of `anonymous` that a forked child still shares
  float highest;          // the kernel's high-water mark of resident memory
  float most_heap;        // since the pulse before
  float own_anonymous;    // the part of `anonymous` that our tables take
  float own_ledger;       // and of `file` or `shared`
  float cpu_seconds;      // so far, of all its threads
  float waits;            // how often they have gone to sleep
  struct Held {
    float count;
    float bytes;
  };
  std::array<Held, kKindCount> held;
};

struct Pulses {  // followed by the pulses
  Head head;
  uint32_t count;
  Tick spacing;  // between two pulses, at least
  uint16_t pulse_bytes;
  uint16_t held_offset;  // within a pulse; the rest of it is one Held for each kind
};
inline constexpr uint32_t kMaxPulses = 96;

inline constexpr size_t kMostKinds = 16;
static_assert(kKindCount <= kMostKinds);

struct Peaks {
  Head head;
  Tick state_tick;  // when the cells' `at_peak` were taken; 0 if never
  // The last time that the kernel refused something for want of room.
  Tick refused_tick;
  int64_t refused_bytes;
  Ref refused_cell;  // 0 if there was none
  uint32_t refused_limit;
  std::array<Amount, kMostKinds> most;  // by Kind; the count and the bytes each by itself
  std::array<Tick, kMostKinds> most_tick;
};

// What the command has read in /proc about the process, in bytes.
struct Reading {
  Tick tick;
  float anonymous;
  float file;
  float shared;
  float highest;
  float discount;  // the part of all three that is counted for other processes; -1 if unknown
};

// The library only makes room for this. A command that watches the job writes it.
struct Watch {
  Head head;
  uint32_t count;
  int32_t killing_signal;
  uint32_t oom_kills;  // in its cgroup while it lived, if it was killed
  float highest;       // as the kernel told whoever waited for it
  std::array<Reading, kMaxPulses> readings;
};

// One GPU as this process sees it, in bytes. Each is 0 where it is unknown.
struct Card {
  Head head;
  int64_t capacity;
  int64_t available;                 // what was free, and what this process had from the driver
  int64_t reserved;                  // by PyTorch's allocator
  std::array<int64_t, 2> most_held;  // in the window that ends at window_end, and in the one before
  Tick window_end;
  Tick next_measure;
};

// The JVM's or Julia's own heap.
struct RuntimeHeap {
  Head head;
  int64_t capacity;           // in bytes; 0 if it has no maximum
  Tick last_full_collection;  // which covered the old objects too; 0 if none was seen
  int64_t untested_bytes;     // that no collection has tested, and a walk for the gate could not
};

struct GuideRecord {
  Head head;
  Guide guide;
};

constexpr uint16_t stack_check_of(NodeId stack) {
  return static_cast<uint16_t>(stack ^ stack >> 16);
}

// A snapshot file holds the part of one ledger that changes. Its cells and their stacks stay in the
// ledger. The header is followed by Counts and live Resources in any order, and last by a Count of
// cell 0.
struct SnapshotHeader {
  Magic magic;
  uint32_t version;
  uint32_t flags;
  uint64_t process;
  int64_t elapsed_ns;  // since the process started
  uint32_t traits;
  uint32_t unused;
};

struct Count {
  Head head;  // of type cell
  Ref cell;
  uint32_t unused;
  Amount amount;
};

constexpr Count count_of(Ref cell, Amount amount) {
  return {{.type = Type::cell}, cell, 0, amount};
}

// Says that a snapshot covers a whole job. A process that had ended by then has no file in it.
struct WholeJobMark {
  Magic magic;
  uint32_t version;
  uint32_t unused;
  uint64_t job;  // 0 for every job in the folder
  int64_t unix_ns;
};

// The roster is a file that one job's processes on one host all map. Through its tokens a launched
// program tells its launcher that it is traced, and its tallies count the processes that were
// folded.
enum class TokenState : uint32_t {
  free,
  busy,
  offered,         // to any program that the launcher is starting
  answered,        // by `child_pid`
  exec_of_listed,  // the launcher is calling exec, and its ledger stays
  exec_of_folded,  // likewise, and the new program is to remove that ledger
};

struct Token {
  TokenState state;
  int32_t launcher_pid;
  uint64_t launcher;  // an id
  int32_t child_pid;
  uint32_t seconds;       // when it was posted, on the monotonic clock
  uint64_t command_hash;  // of the child's command, if it is a shell
};

// The folded processes that had one command and one exit status.
struct alignas(kLine) Tally {
  uint64_t key;  // 0 if the entry is free
  int32_t exit_status;
  uint32_t count;
  uint32_t listed_for_own_code;                // how many kept a ledger for running the user's code
  std::array<char, 236> command;               // the arguments, each ended by a NUL
  std::array<Amount, kMostKinds> held;         // by them all, as they ended
  std::array<Amount, kMostKinds> most_listed;  // by any process like them that kept its ledger
};

struct Roster {
  Magic magic;
  uint32_t version;
  uint32_t images;  // how many have started, up to the number that are always listed
  uint64_t job;
  alignas(4096) std::array<std::array<Token, 128>, 8> tokens;  // by the launcher's pid
  std::array<Tally, 128> tallies;
};

static_assert(sizeof(Header) == 5 * kLine && offsetof(Header, in_snapshot) == 276);
static_assert(sizeof(Pulses) == 24 && offsetof(Pulse, held) == 52 && sizeof(LostShare) == 32);
static_assert(offsetof(Header, more_room) == 280 && offsetof(Header, oom_kills_before) == 308);
static_assert(offsetof(Cell, at_peak) == kLine && sizeof(FloorChange) == 16 &&
              sizeof(Reading) == 24);
static_assert(sizeof(Cell) == 2 * kLine);
static_assert(offsetof(Peaks, most) == 32 && offsetof(Watch, readings) == 24);
static_assert(sizeof(WholeJobMark) == 32 && sizeof(Token) == 32 && sizeof(Tally) == 768);
static_assert(offsetof(Roster, tokens) == 4096 && offsetof(Roster, tallies) == 9 * 4096);

}  // namespace leakline::format
