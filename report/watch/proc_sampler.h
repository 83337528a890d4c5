// Watches a job's processes from outside, on a thread of its own. A process measures itself only
// when it calls a hook, and cannot say how it was killed.
#pragma once

#include <condition_variable>
#include <functional>
#include <set>
#include <thread>

#include "report/trace/kernel.h"
#include "report/trace/watched_ledger.h"

namespace leakline {

class ProcSampler {
 public:
  ProcSampler(fs::path folder, uint64_t job) : folder_(std::move(folder)), job_(job) {}

  // Calls `on_deletion` once, on its own thread, if the trace is deleted. Throws std::system_error.
  void start(std::function<void()> on_deletion);

  // Stops watching. Unless it is 0, the caller has waited for `pid`, and so knows its status and
  // the most memory that it or any descendant had.
  void finish(int pid, int wait_status, int64_t highest_bytes);

 private:
  struct Watched {
    explicit Watched(const fs::path& file);

    fs::path path;
    WatchedLedger ledger;
    Descriptor pidfd;
    float discount = -1;
    int rounds_since_end = 0;
    bool may_be_ray_worker = true;
    std::vector<std::string> ray_titles;
  };

  void watch(const std::stop_token& stop);
  // False if the folder has gone, or the ledger of a running process.
  bool find_new_processes();
  // Returns the CPU time that it took, apart from walks of pages.
  double take_readings();
  void share_out_pages();
  void note_ray_title(Watched& process) const;
  // False once there is nothing more to learn of it.
  static bool follow_death(Watched& process);

  fs::path folder_;
  uint64_t job_;
  std::function<void()> on_deletion_;
  fs::file_time_type folder_settled_at_;
  std::set<fs::path> seen_;
  std::vector<std::unique_ptr<Watched>> processes_;
  TimeBudget page_walks_{0.001, 0.1};
  double next_walk_ = 0;
  std::jthread thread_;
};

}  // namespace leakline
