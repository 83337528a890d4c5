// The ledger file, which both the library and the command compile. docs/trace-format.md describes
// it. A change to any layout here needs a new kVersion, a migration and a stored fixture.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "interpose/format/kinds.h"

namespace leakline::format {

using Magic = std::array<char, 8>;
inline constexpr Magic kLedgerMagic = {'L', 'K', 'L', 'N', 'L', 'D', 'G', 'R'};
inline constexpr uint32_t kVersion = 2;
inline constexpr std::string_view kLedgerSuffix = ".ledger";

// Records start and end on cache lines, so that threads do not share the counters' lines.
inline constexpr size_t kLine = 64;
inline constexpr size_t kMaxFileBytes = size_t{1} << 32;
inline constexpr size_t kMaxName = 4096;
inline constexpr size_t kMaxCommand = 32768;
inline constexpr size_t kMaxNativeFrames = 1024;
inline constexpr size_t kMaxManagedFrames = 2048;
inline constexpr size_t kMaxFrames = kMaxNativeFrames + kMaxManagedFrames;

using Ref = uint32_t;     // a record's offset in lines; 0 is none
using NodeId = uint32_t;  // a Node's offset in units of its size; 0 is the empty stack
using Tick = uint32_t;    // time since the process started

inline constexpr int kTickShift = 24;
inline constexpr double kTickSeconds = static_cast<double>(1 << kTickShift) / 1e9;

// The timeline splits a process's life so far into at most this many equal intervals.
inline constexpr int kIntervalBits = 7;
constexpr Tick interval_width(Tick now) {
  return Tick{1} << std::max(0, static_cast<int>(std::bit_width(now)) - kIntervalBits);
}
constexpr Tick interval_start(Tick now) { return now & ~(interval_width(now) - 1); }

// Why the numbers are not the whole truth.
enum Trouble : uint32_t {
  kNoSpace = 1U << 0,
  kNoMemory = 1U << 1,
  kHeapHidden = 1U << 2,
  kNoUnwinder = 1U << 3,
  kScanFailed = 1U << 4,
  kLostChild = 1U << 5,  // a forked child could not make its ledger
  kLibcUnpatched = 1U << 6,
  kFolderGone = 1U << 7,
  kOtherNamespace = 1U << 8,  // the program called dlmopen
};

enum Trait : uint32_t {
  kFirstProcess = 1U << 0,
  kSampled = 1U << 1,  // some heap blocks went unrecorded
  kScanned = 1U << 2,  // the search for lost blocks ran
  kOwnSignalHandler = 1U << 3,
  kExited = 1U << 4,
  kExactMode = 1U << 5,
  kUntraced = 1U << 6,  // the command wrote this ledger for a program that made none
};

// The room that was left at `tick`; 0 where unknown.
struct Limits {
  int64_t descriptors;
  int64_t shm_bytes;
  int64_t shm_files;
  int64_t memory_bytes;
  int64_t mappings;
  int64_t tasks;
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
};
inline constexpr Ref kFirstRecord = sizeof(Header) / kLine;

enum class Type : uint8_t {
  pending,  // space that was claimed and never filled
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
};

struct alignas(8) Head {
  uint16_t lines;
  Type type;
  uint8_t subtype;  // a Kind for a Cell, a Role for a Resource, a Language for a Function
  uint16_t flags;
  uint16_t check;  // of the body, for the types that never change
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
  std::array<uint8_t, 39> build_id;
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

enum CellFlag : uint16_t {
  kReserved = 1U << 0,  // PROT_NONE
  kFileBacked = 1U << 1,
  kArena = 1U << 2,      // a pymalloc arena
  kWeighted = 1U << 3,   // holds samples, each of which stands for several blocks
  kOverflow = 1U << 4,   // takes what found no room elsewhere
  kCreates = 1U << 5,    // shm: made here, rather than opened or received
  kCollected = 1U << 6,  // the cycle collector has released some of it
};

// The live counters of one kind and stack. Threads get a cell each, so a site can have several.
struct Cell {
  Head head;
  NodeId stack;
  uint16_t owner;         // the one thread slot that writes `local`
  uint8_t closing;        // a writer is adding to the history
  uint8_t interval_log2;  // of the longest sampling interval among its samples
  Amount local;
  Amount shared;      // everyone else's changes; the cell holds the sum of both
  float floor_count;  // the lowest so far in the interval that ends at interval_end
  float floor_bytes;
  Tick interval_end;
  Ref history;
};

// From `tick` until the next step, a cell never held less than this.
struct Step {
  Tick tick;
  float count;
  float bytes;
};

struct History {  // followed by the steps
  Head head;
  uint32_t count;
  uint32_t unused;
};

// Facts that few cells have.
struct Note {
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

enum class Role : uint8_t {
  descriptor,  // number: the descriptor; cell: 0 if it was inherited
  mapping,
  stream,
  segment,
  unlinked,  // this process removed the name of a segment that it did not make
  launch,    // number: the pid that was to run the command in the name; bytes: the killing signal
  thread,
  child,  // number: the pid
};

enum ResourceFlag : uint16_t {
  kLive = 1U << 0,
  kNamed = 1U << 1,  // segment: made here, and its name is still there
  kOpen = 1U << 2,   // segment: held through a descriptor
  kMapped = 1U << 3,
  kCreated = 1U << 4,
  kNoPreload = 1U << 5,       // launch: the environment did not carry the library
  kSegment = 1U << 6,         // descriptor: of shared memory
  kMappedToTheEnd = 1U << 7,  // segment: unmapped only as the runtime shut down
};

inline constexpr uint64_t kSystemVDevice = ~uint64_t{0};
// Between the program and each argument in the name of a launch.
inline constexpr char kArgumentSeparator = '\x1f';

// One resource other than a heap block. Records are reused once they are no longer live.
struct Resource {  // followed by the name, if the record is longer than a line
  Head head;
  Ref next;  // the writer's free list
  Ref cell;
  int64_t number;
  int64_t bytes;
  uint64_t device;
  uint64_t inode;
  uint64_t origin_process;  // segment: who made it, and at which of their cells
  Ref origin_cell;
  Tick tick;
};

// The whole process at one moment, in bytes but for `counts`.
struct Pulse {
  Tick tick;
  float anonymous;
  float file;
  float shared;
  float copied_on_write;  // in a forked child
  float allocator_free;   // what the allocator has from the system and has not handed out
  std::array<float, kKindCount> counts;
  std::array<float, kKindCount> bytes;
};

struct Pulses {  // followed by the pulses
  Head head;
  uint32_t count;
  Tick spacing;
};
inline constexpr uint32_t kMaxPulses = 96;

static_assert(sizeof(Header) == 5 * kLine && sizeof(Head) == 8 && sizeof(Node) == 16);
static_assert(sizeof(Cell) == kLine && sizeof(Note) == kLine && sizeof(Resource) == kLine);
static_assert(sizeof(Module) == kLine && sizeof(Nodes) == sizeof(Node));

}  // namespace leakline::format
