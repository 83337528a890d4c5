// What the analysis concludes about a job, as plain data. Every output format renders this.
// Strings come from the traced program, so they may hold any bytes: renderers must escape them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/base/name_groups.h"
#include "report/knowledge/gpu_pools.h"
#include "report/model/keeper.h"
#include "report/model/suspect.h"

namespace leakline {

inline void add_totals(Totals& sum, const Totals& part) {
  for (size_t kind = 0; kind < kKindCount; ++kind) sum[kind] += part[kind];
}

// A value at some seconds after the job's start.
struct Point {
  double seconds = 0;
  double value = 0;
};

enum class State : uint8_t { running, exited, killed, replaced, untraced };

constexpr std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 5> kNames = {"running", "exited", "killed", "replaced",
                                                      "untraced"};
  return kNames[static_cast<size_t>(state)];
}

// One program image: exec ends one and starts another under the same pid.
struct Process {
  int id = 0;  // index into Report::processes
  std::optional<int> parent;
  std::optional<int> replaces;  // the image that called exec
  uint64_t job = 0;             // 0 when it has no ledger
  std::string host;
  int pid = 0;  // 0 when unknown
  std::optional<int> rank;
  std::vector<std::string> command;
  std::vector<std::string> ray_titles;  // of the actor or the tasks that it ran, as "ray::load"
  State state = State::running;
  std::optional<int> exit_status;
  std::optional<int> signal;  // that killed it, if that is known
  int64_t oom_kills = 0;      // in its cgroup while it lived, if it was killed
  int64_t peak_bytes = 0;     // resident; 0 if it was never measured
  double started = 0;
  double ended = 0;  // for a running process, the time of the report
  Totals totals{};
  int inherited_fds = 0;  // open, but not acquired by this process and so in no site
  std::vector<Point> resident;
  bool is_left_out = false;  // by --only
  bool is_tool = false;      // such as a compiler; only what it leaves behind is judged

  // The image that it has its environment from, or else itself.
  [[nodiscard]] int origin() const { return replaces.value_or(parent.value_or(id)); }
};

// Processes that ended with one command and status, and left nothing of note. They are only
// counted.
struct Folded {
  std::vector<std::string> command;
  int exit_status = 0;
  int64_t count = 0;
  Totals totals{};  // what they all held as they ended, which is in no site
};

struct Site {
  int id = 0;  // index into Report::sites
  Kind kind = Kind::heap;
  Amount amount;           // a change, possibly negative, when Report::since is set
  Amount grown;            // its part of a finding's growth, which may have been released since
  Amount held;             // the part of `amount` that exists now
  Amount before_teardown;  // what it held before its processes began to shut down
  Amount at_peak;          // of the job's memory; this and the next are only for the page
  Amount since_start;      // what it gained from the end of start-up to the teardown
  bool exact = true;
  bool is_import = false;  // it was acquired while code was being loaded
  bool reserved = false;   // address space: PROT_NONE mappings, or the segments of a pool
  Pool pool = Pool::none;
  std::optional<int> device;  // as its processes number their GPUs
  bool during = false;  // a library's thread acquired it, while the job was at the blamed line
  std::vector<int> processes;
  int mapped_by = 0;               // shm: how many processes map some of it
  std::vector<std::string> names;  // a few examples
  std::vector<NameGroup> name_groups;
  std::vector<FrameId> stack;  // innermost first; empty if the hooks did not see the call
  std::optional<FrameId> blame;
};

// One outstanding shared-memory object.
struct Segment {
  std::string name;
  std::string host;
  int64_t bytes = 0;
  int site = 0;
  bool named = false;        // its name is still in /dev/shm, or its System V id still valid
  std::vector<int> holders;  // processes with a descriptor or a mapping
  std::vector<int> mappers;
};

enum class Reason : uint8_t { growing, lost, left_behind, cycle };

inline constexpr std::array<std::string_view, 4> kReasonNames = {"growing", "lost", "left-behind",
                                                                 "cycle"};
constexpr std::string_view name_of(Reason reason) {
  return kReasonNames[static_cast<size_t>(reason)];
}

// A named shared-memory object that outlived its job.
struct Leftover {
  std::string host;
  std::string path;  // or "sysv:ID"
  uint64_t device = 0;
  uint64_t inode = 0;
  bool shares_our_ids = false;  // its maker's System V ids mean the same to us
};

// One process's part of a finding's growth.
struct Pace {
  int process = 0;
  double bytes_per_second = 0;
  double count_per_second = 0;
  std::optional<double> seconds_to_limit;
};

// What one line adds to a finding for one reason, and for growth in one process.
struct Contribution {
  Reason reason = Reason::growing;
  Kind kind = Kind::heap;
  std::optional<FrameId> blame;
  std::vector<int> processes;
  bool in_bytes = true;  // which half of `amount` tells its size
  Amount amount;
  std::optional<double> per_step;
  std::optional<double> per_second;
};

struct Finding {
  std::vector<Reason> reasons;
  std::vector<Kind> kinds;  // the leading kind first
  std::vector<int> sites;   // the leading site first
  std::optional<FrameId> blame;
  std::vector<int> processes;
  int64_t unlisted = 0;  // further processes, which a report of many hosts only counts
  std::vector<int> leaking_ranks;
  std::vector<int> clean_ranks;
  std::vector<Contribution> contributions;  // the leading line's first

  // growing
  std::optional<double> bytes_per_second;
  std::optional<double> count_per_second;
  std::optional<double> resident_bytes_per_second;  // with the holes that it pins
  std::optional<double> bytes_per_step;             // a step is one run of the line
  std::optional<double> count_per_step;
  std::string
      callback;  // the line's function, if a library calls it and a run is no step of the user's
  std::optional<double> calls;  // how often the line ran while `grown` grew
  std::optional<double> seconds_to_limit;
  std::string limit;           // what runs out, such as "/dev/shm full"
  std::vector<Point> curve;    // the floor of the leading kind over time
  bool curve_in_bytes = true;  // else it is a count
  Amount grown;                // how far that floor rose
  std::vector<Pace> paces;     // of the leading kind
  int64_t pinned_bytes = 0;  // free memory between its blocks, which the allocator cannot give back
  double rising_for = 0;     // seconds, if it is still rising in a running process
  std::vector<std::string> evidence;  // clauses

  Amount lost;
  Amount left_behind;
  std::vector<Leftover> leftovers;
  std::vector<std::string> removal;  // shell commands that remove them
  int64_t piled_bytes = 0;           // cycle: the most that one collection released
  int64_t collections = 0;

  std::string library;       // the binary in whose own mappings pages keep becoming resident
  bool approximate = false;  // the line only made an arena or a pool grow, which others share
  bool during = false;       // as for a site
  bool is_in_jit = false;    // CPython's JIT does not keep the line of a frame current
  const GpuPool* gpu_pool = nullptr;  // that pool, if it is of GPU or pinned memory
  std::string test;                   // the pytest test that leaked
  std::string example;                // FILE:LINE of the doctest's example that did

  std::optional<Keeper> keeper;
  std::optional<Hint> hint;
  Amount when_full;                // if the keeper has a bound
  std::vector<std::string> cycle;  // a type, and the steps that lead back to it
  bool is_unreferenced = false;    // a look found nothing that points to it

  std::optional<Suspect> suspect;
  std::string leaked_type;
  std::optional<FrameId> made_at;     // if the blamed call was only given the objects
  std::vector<Recipient> recipients;  // if the blamed line only made them, and any of these leaks
};

enum class Cause : uint8_t {
  allocator_held,
  copy_on_write,
  file_pages,
  unexplained,
  stopped_growing,
  filling,
  spike,
  library_cycle,
  runtime_heap,
  pool_held,
  undecided,
  released,
  garbage,
};

inline constexpr std::array<std::string_view, 13> kCauseNames = {
    "allocator-held", "copy-on-write", "file-pages",    "unexplained",  "stopped-growing",
    "filling",        "spike",         "library-cycle", "runtime-heap", "pool-held",
    "undecided",      "released",      "garbage"};
constexpr std::string_view name_of(Cause cause) { return kCauseNames[static_cast<size_t>(cause)]; }

// Growth that is no finding.
struct Explanation {
  int process = 0;
  Cause cause = Cause::unexplained;
  int64_t bytes = 0;
  Kind kind = Kind::heap;
  int64_t count = 0;  // for a kind that runs out by number
  std::optional<int> site;
  std::optional<FrameId> blame;
  std::string library;           // whose pool or cycle it is
  std::optional<Keeper> keeper;  // the holder that is filling, if it has a bound
  Amount when_full;
  std::optional<int> device;  // of a pool
  int64_t threads = 0;        // that have arenas, if they make most of the allocations
  std::string ground;         // why a line's growth is no finding
  std::string to_decide;      // empty unless it leaves the gate in doubt
  int64_t unlisted = 0;       // as for a finding
};

// A warning that was given while the job ran, and whose growth is no longer a finding.
struct Withdrawal {
  double warned_at = 0;  // in the job's seconds
  std::optional<Frame> line;
  std::string ground;
};

// What one line held, or gained.
struct Holding {
  int site = 0;  // its largest
  Amount amount;
};

// The whole job's memory as the kernel counts it, with each page counted once.
struct Memory {
  bool is_known = false;
  int64_t start = 0;  // after start-up
  int64_t peak = 0;
  int64_t end = 0;  // before teardown
  double peak_seconds = 0;
  std::vector<Point> curve;  // with no points where nothing was measured

  // These add up to the rise from start to end.
  bool has_parts = true;  // otherwise files and our own records are in the rest
  int64_t by_lines = 0;
  int64_t by_pools = 0;
  int64_t by_allocator = 0;
  int64_t by_files = 0;
  int64_t by_tracer = 0;
  int64_t rest = 0;
  std::vector<Holding> lines;                          // the largest parts of `by_lines`
  std::vector<std::pair<std::string, int64_t>> pools;  // likewise, by binary
};

// How a job came to a bad end.
struct PostMortem {
  int process = 0;
  bool is_the_command = false;
  std::optional<Limit> limit;  // that it ran into, unless it was killed
  int64_t refused_bytes = 0;
  std::optional<int> refused_site;
  std::vector<Holding> holders;  // the lines that held the most just then
};

// One process's part of one GPU, in bytes. Each is 0 where it is unknown.
struct Gpu {
  int process = 0;
  int device = 0;
  int64_t in_use = 0;
  int64_t reserved = 0;  // by PyTorch's allocator, with the tensors in it
  int64_t capacity = 0;
};

struct SnapshotMark {
  int number = 0;
  double seconds = 0;
};

// How much one suppression rule hid.
struct Suppressed {
  std::string rule;
  bool built_in = false;
  Amount amount;
};

// One kind over time, summed over the processes alive at each moment.
struct KindCurve {
  std::vector<Point> count;
  std::vector<Point> bytes;
};

// What some processes held over time.
struct Share {
  std::vector<int> processes;
  std::optional<int> rank;  // if they are all those of one rank
  std::vector<Point> resident;
  std::array<std::vector<Point>, kKindCount> kinds;  // by weight
};

// The resident memory of a line that grew.
struct Band {
  int site = 0;
  std::optional<size_t> finding;
  std::vector<Point> curve;
};

struct Report {
  std::vector<std::string> folders;
  double seconds = 0;  // from the first process's start to the moment reported
  int64_t start_unix_ns = 0;
  std::optional<int> at;
  bool at_peak = false;
  bool is_live = false;  // it shows one moment at which some processes were running
  std::optional<int> since;
  bool complete = true;
  bool too_short = false;  // no trend can be told yet
  std::vector<std::string> warnings;

  std::vector<Process> processes;
  int64_t unlisted = 0;        // as for a finding
  std::vector<Folded> folded;  // most first
  int64_t left_out = 0;        // processes, by --only
  std::vector<SnapshotMark> snapshots;
  Totals totals{};
  Totals held{};       // what exists now, with inherited descriptors and main threads
  Totals inherited{};  // that part of it
  Totals imports{};    // what loading code took, as sites are shown
  Totals most{};       // that was ever held at once
  Memory memory;
  std::optional<PostMortem> post_mortem;
  std::optional<PostMortem> full_gpu;  // a card was found full, and the process went on
  std::vector<Gpu> gpus;
  Amount reserved;  // the PROT_NONE part of the mmap total
  Amount reserved_held;
  std::vector<Frame> frames;
  // Those of every finding and the largest others, by kind and then largest first.
  std::vector<Site> sites;
  std::vector<Segment> segments;
  std::vector<Finding> findings;  // worst first
  std::vector<Explanation> explanations;
  std::vector<Finding> undecided;  // the explanations of that cause, measured for a baseline
  std::vector<Suppressed> suppressed;
  std::vector<Withdrawal> withdrawn;  // only the command that gave the warnings knows of these

  std::array<KindCurve, kKindCount> curves;
  // Only for the page.
  std::vector<Share> shares;
  std::vector<Band> bands;
};

}  // namespace leakline
