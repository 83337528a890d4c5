// One reason to hold one line of one kind guilty. Findings are merged from these.
#pragma once

#include "report/analyze/job/job.h"
#include "report/analyze/verdicts/line_growth.h"

namespace leakline {

struct Evidence {
  Reason reason = Reason::growing;
  Kind kind = Kind::heap;
  LineKey line = 0;
  std::optional<LineKey> judged_line;    // of its suspects, if the blame has moved to another
  std::vector<SiteId> sites;             // largest first; never empty
  std::optional<uint32_t> blamed_stack;  // if it is not that of the first site
  std::set<int> processes;
  std::set<LineKey> causes;  // lines whose leak, if they have one, accounts for this one
  Amount amount;             // grown, lost, left behind, or piled up in a cycle
  bool approximate = false;
  std::optional<Cause> innocent_as;   // it is to be explained, and is no finding
  const GpuPool* gpu_pool = nullptr;  // that the line only made grow
  std::string library;                // whose pool or cycle it is

  // growing
  double count_per_second = 0;
  double bytes_per_second = 0;
  Tick from = 0;  // the stretch of its process's life in which `amount` grew
  Tick to = 0;
  std::optional<double> steps;  // how often the line ran while `amount` grew
  bool in_bytes = true;
  bool makes_segments = false;
  bool takes_memory = true;
  std::vector<Point> curve;
  std::map<SiteId, double> shares;  // in proportion to each site's part of `amount`

  // From looks, as in a Finding.
  std::optional<Keeper> keeper;
  std::optional<Hint> hint;
  Amount when_full;
  std::vector<std::string> cycle;
  bool is_unreferenced = false;

  std::set<LineKey> hangs_from;  // lost: the lines whose lost blocks point to most of these
  int64_t collections = 0;
  std::vector<Leftover> leftovers;
  std::string test;
  std::string example;
};

// Python's arenas serve every line alike, so they are judged together.
inline constexpr LineKey kArenas = 1;

// The cells that share a kind, a line and any device, by process.
struct Suspects {
  Kind kind;
  LineKey line;
  std::map<int, std::vector<const Cell*>> cells;
};

// Leaves out the runtimes' own warm-up, what the CUDA driver keeps for itself other than heap,
// tools, and processes that the pytest plugin has judged.
std::vector<Suspects> gather_suspects(const Job& job);

// What find_growing() shows to the detector, other than lines that are plainly too small.
std::vector<LineSeries> series_of(const Job& job, const Suspects& suspects, Thresholds thresholds);
std::vector<Evidence> find_growing(const Job& job, const Suspects& suspects, Thresholds thresholds);
// Whether it is one of a succession of short-lived workers, whose growth ends with each of them.
bool comes_and_goes(const Job& job, int process);
// Named segments pile up in the job even if each of their makers was short-lived.
std::optional<Evidence> find_growth_of_orphans(const Job& job, LineKey line,
                                               const std::vector<const HeldSegment*>& segments,
                                               Thresholds thresholds);
std::vector<Evidence> find_lost(const Job& job, const Suspects& suspects, Thresholds thresholds);
std::vector<Evidence> find_cycles(const Job& job, const Suspects& suspects, Thresholds thresholds);
std::vector<Evidence> find_left_behind(const Job& job, Thresholds thresholds);
std::vector<Evidence> find_test_leaks(const Job& job);

// A series as points in the job's time, up to the end of its trend.
std::vector<Point> curve_of(const Series& series, const Trend& trend, double start);

// The keys of `weights`, heaviest first.
std::vector<SiteId> by_weight(const std::map<SiteId, double>& weights);

}  // namespace leakline
