// Decides when to look for keepers, and in which process. A job that does not grow gets no look.
#pragma once

#include <mutex>
#include <thread>

#include "report/analyze/findings/evidence.h"
#include "report/keepers/process_memory.h"
#include "report/trace/kernel.h"
#include "report/trace/watched_ledger.h"

namespace leakline {

// How the job is judged.
struct Judging {
  const Suppressions& suppressions;
  SearchPaths paths;
  std::string ownership_rules;
  Thresholds thresholds;
  std::vector<std::string> only;
  std::function<int(int pid)> open_memory = open_memory_of;
};

class LookScheduler {
 public:
  LookScheduler(Selection job, Judging judging);

  // Goes on watching on a thread of its own, until it is destroyed. On that thread it calls
  // `on_suspicion` whenever it has judged a process to grow, and says whether a line is new. Throws
  // std::system_error.
  void start(bool may_look, std::function<void(bool is_news)> on_suspicion);
  // Looks at once at one process for each growing line. Returns how many processes are running.
  size_t look_now();
  // The same for those processes and for the lines that still lack a keeper, if start() has allowed
  // looks. Any thread may call it.
  void look_again_at(const std::set<int>& pids, const std::stop_token& stop);

 private:
  // How much of something a process held when it was judged, in thresholds.
  struct Level {
    double last = 0;
    double highest = 0;
  };
  struct Candidate {
    std::unique_ptr<WatchedLedger> ledger;
    double next_check = 0;
    double last_check = 0;
    std::set<std::pair<Kind, LineKey>> growing;
    std::map<std::pair<Kind, LineKey>, double> covered_by_look;  // as Growth::size
    std::vector<Level> levels;
    double judged_at = 0;  // its age then
  };
  // What the looks at one line have cost and given, whichever process they were in.
  struct Effort {
    int looks = 0;
    bool was_cut_short = false;  // the last look ran out of the usual budget
    double next_look = 0;
    std::optional<int> settled_in;  // the pid of the process in which a look settled the line
  };

  enum class Occasion : uint8_t { routine, question, warning };

  void watch(const std::stop_token& stop);
  void find_candidates();
  [[nodiscard]] std::vector<double> levels_of(const WatchedLedger& ledger) const;
  [[nodiscard]] bool is_worth_judging(Candidate& candidate) const;
  void judge(const fs::path& path, Candidate& candidate, Occasion occasion,
             const std::stop_token& stop);

  Selection job_;
  Judging judging_;
  Binaries binaries_;
  std::map<fs::path, Candidate> candidates_;  // one with no ledger has ended, or is not ours
  TimeBudget prompt_checks_{0.003, 2};
  bool may_look_ = true;
  std::function<void(bool is_news)> on_suspicion_ = [](bool /*is_news*/) {};
  std::map<std::pair<Kind, LineKey>, Effort> efforts_;
  std::timed_mutex judging_mutex_;  // for all of the above, once the thread runs
  std::jthread thread_;
};

}  // namespace leakline
