// The numbers and flags that traces store, whatever the layout of their files. Values keep their
// meaning in every version, so a new one goes last.
#pragma once

#include <algorithm>
#include <bit>

#include "interpose/format/kinds.h"

namespace leakline {

enum class Language : uint8_t { native, python, jvm, julia };
inline constexpr size_t kLanguageCount = 4;

constexpr std::string_view name_of(Language language) {
  constexpr std::array<std::string_view, kLanguageCount> kNames = {"native", "python", "jvm",
                                                                   "julia"};
  return kNames[static_cast<size_t>(language)];
}

// An allocator inside a library or a runtime, whose single blocks we record.
enum class Pool : uint8_t { none, arrow, tensorflow, python, torch, jvm, julia };
inline constexpr std::array<std::string_view, 7> kPoolNames = {
    "", "arrow", "tensorflow", "python", "torch", "jvm", "julia"};

// Its blocks are samples of objects, which stay until a collection has found them dead.
constexpr bool is_collected(Pool pool) { return pool == Pool::jvm || pool == Pool::julia; }

constexpr std::string_view name_of(Pool pool) { return kPoolNames[static_cast<size_t>(pool)]; }

}  // namespace leakline

namespace leakline::format {

inline constexpr std::string_view kLedgerSuffix = ".ledger";
// With a job's id, this ends the name of a ledger or a snapshot before its suffix. A rank can then
// pass over the files of the others in its folder without opening them.
inline constexpr std::string_view kJobInName = "-job-";
inline constexpr std::string_view kRosterSuffix = ".roster";
inline constexpr std::string_view kSnapshotFolder = "snapshot-";
inline constexpr std::string_view kSnapshotSuffix = ".snapshot";
inline constexpr std::string_view kWholeJobMark = "whole-job";

inline constexpr size_t kMaxFileBytes = size_t{1} << 32;
inline constexpr size_t kMaxBuildId = 39;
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

// In a process's first two minutes, loading code is no leak.
inline constexpr double kWarmUpSeconds = 120;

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
  kFirstUnknownTrouble = 1U << 9,
};

enum Trait : uint32_t {
  kFirstProcess = 1U << 0,
  kSampled = 1U << 1,  // some heap blocks went unrecorded
  kScanned = 1U << 2,  // the search for lost blocks ran
  kOwnSignalHandler = 1U << 3,
  kExited = 1U << 4,
  kExactMode = 1U << 5,
  kUntraced = 1U << 6,         // the command wrote this ledger for a program that made none
  kAnswered = 1U << 7,         // it told its launcher, through the roster, that it is traced
  kCountsPages = 1U << 8,      // it asks the kernel which pages of its mappings are resident
  kOnlyTotalMemory = 1U << 9,  // the kernel does not say what its resident memory is made of
  kRankOfTask = 1U << 10,  // its rank is MPI's or Slurm's, so it may have ranks of its own under it
  kUnknownCudaCall = 1U << 11,  // it looked up a form of a driver's call that we cannot wrap
  kKeepsValues = 1U << 12,      // the user asked for whole command lines
  kMayBeTool = 1U << 13,        // the job started this program, and it is not the command itself
  kSummarized = 1U << 14,       // it was a tool, and has put its totals in the place of its stacks
  kShortIntervals = 1U << 15,   // see kLongestInterval; without it, intervals have even_width()
  // unknown_version_of() has the next eight.
  kLostJavaSampler = 1U << 24,  // another agent has the JVM's sampler of allocations
};

// The process has loaded a version of that pool's library which we cannot hook.
constexpr Trait unknown_version_of(Pool pool) {
  return static_cast<Trait>(1U << (16 + static_cast<int>(pool)));
}

enum CellFlag : uint16_t {
  kReserved = 1U << 0,  // PROT_NONE
  kFileBacked = 1U << 1,
  kArena = 1U << 2,      // a pymalloc arena
  kWeighted = 1U << 3,   // holds samples, each of which stands for several blocks
  kOverflow = 1U << 4,   // takes what found no room elsewhere
  kCreates = 1U << 5,    // shm: made here, and not opened or received. file: by mkstemp or mkdtemp
  kCollected = 1U << 6,  // the cycle collector has released some of it
  // In no total, since other cells count the same memory: a heap block that is a pool's segment, or
  // a sample of the objects in Python's arenas.
  kUncounted = 1U << 7,
};

// Three more bits of a cell's flags name the pool that it has blocks or segments of.
constexpr uint16_t flags_of(Pool pool) { return static_cast<uint16_t>(pool) << 8; }
constexpr Pool pool_in(uint16_t flags) {
  const size_t index = flags >> 8 & 7;
  return index < kPoolNames.size() ? static_cast<Pool>(index) : Pool::none;
}

// The last five bits hold one more than the number of a GPU, or 0 if that is unknown.
inline constexpr int kMostDevices = 31;
inline constexpr int kNoDevice = -1;
constexpr bool is_device(int device) { return device >= 0 && device < kMostDevices; }
constexpr uint16_t flags_of_device(int device) {
  return is_device(device) ? (device + 1) << 11 : 0;
}
constexpr int device_in(uint16_t flags) { return (flags >> 11) - 1; }

enum class Role : uint8_t {
  descriptor,  // its cell is 0 if it was inherited
  mapping,
  stream,
  segment,
  unlinked,  // this process removed the name of a segment that it did not make
  launch,    // a program that this process started, whose command is in the name
  thread,
  child,
  death,         // a child that a signal ended
  file,          // a temporary file or folder
  removed_file,  // this process removed a file or folder that it did not make
  first_unknown,
};

// A process keeps this many records of the role removed_file, which are its latest.
inline constexpr size_t kFileRemovalsKept = 256;

enum ResourceFlag : uint16_t {
  kLive = 1U << 0,
  kNamed = 1U << 1,  // segment: made here, and its name is still there
  kOpen = 1U << 2,   // segment: held through a descriptor
  kMapped = 1U << 3,
  kCreated = 1U << 4,
  kNoPreload = 1U << 5,       // launch: the environment did not carry the library
  kSegment = 1U << 6,         // descriptor: of shared memory
  kMappedToTheEnd = 1U << 7,  // segment: unmapped only as the runtime shut down
  kOtherJob = 1U << 8,        // launch: the environment named another trace
};

inline constexpr uint64_t kSystemVDevice = ~uint64_t{0};
// Between the program and each argument in the name of a launch.
inline constexpr char kArgumentSeparator = '\x1f';

enum SnapshotFlag : uint32_t {
  kWholeJob = 1U << 0,
  kWasRunning = 1U << 1,
};

}  // namespace leakline::format
