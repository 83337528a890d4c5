#include "report/cli/host_summarizer.h"

#include <fcntl.h>
#include <sys/file.h>

#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/hosts/host_files.h"
#include "report/hosts/roll_call.h"
#include "report/trace/writers.h"

namespace leakline::cli {
namespace {

Attendance with_slurm(Attendance attendance) {
  if (const std::string nodes = variable("SLURM_STEP_NODELIST"); !nodes.empty()) {
    attendance.slurm_nodes.insert(nodes);
    attendance.hosts.insert(variable("SLURMD_NODENAME"));
  }
  return attendance;
}

// The ranks of a host take turns, so that an older summary never replaces a newer one.
class Turn {
 public:
  explicit Turn(const fs::path& summary)
      : file_(open((summary.parent_path() / ("." + summary.stem().string() + ".lock")).c_str(),
                   O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) {}

  // On a file system without locks, every turn is granted.
  [[nodiscard]] bool try_take() const {
    return flock(file_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }
  void wait() const { flock(file_.get(), LOCK_EX); }

 private:
  Descriptor file_;
};

// Ray ends a job's workers as soon as its driver has the last summaries.
void end_workers(Report& report) {
  report.is_live = false;
  for (Process& process : report.processes) {
    if (process.state == State::running) process.state = State::exited;
  }
}

}  // namespace

HostSummarizer::HostSummarizer(Selection job)
    : job_(std::move(job)),
      path_(job_.folders.front() / host_in_file_names(own_host()).append(kHostSummarySuffix)),
      seen_(last_written()) {}

fs::file_time_type HostSummarizer::last_written() const {
  std::error_code absent;
  return fs::last_write_time(path_, absent);
}

bool HostSummarizer::is_needed(const Assessment& own) const {
  return job_.is_ray_node || is_part_of_more(with_slurm(own.standing.attendance));
}

std::set<uint64_t> HostSummarizer::jobs_on_host() const {
  for (HostFiles& host : list_hosts(job_.folders).value_or(std::vector<HostFiles>())) {
    if (host.jobs.contains(*job_.job)) return std::move(host.jobs);
  }
  return {*job_.job};
}

Selection HostSummarizer::selection_of(const std::set<uint64_t>& jobs) const {
  return {.folders = job_.folders, .of_host = JobFilter(jobs), .is_ray_node = job_.is_ray_node};
}

void HostSummarizer::write(const Session& session, std::set<uint64_t> jobs, const Assessment& whole,
                           bool is_final) {
  Summary summary = {own_host(), std::move(jobs), session.hash_of_judging(), is_final,
                     reduced(whole)};
  Attendance& attendance = summary.assessment.standing.attendance;
  // A Ray cluster that runs in a step of Slurm's has its nodes counted by the driver.
  attendance = job_.is_ray_node ? Attendance{attendance.ranks} : with_slurm(attendance);
  if (job_.is_ray_node && is_final) end_workers(summary.assessment.report);
  write_whole_file(path_, serialize(summary), true);
  seen_ = last_written();
}

void HostSummarizer::after_round(Session& session, const Assessment& own) {
  if (!is_needed(own)) return;
  const size_t findings = own.report.findings.size();
  const fs::file_time_type written = last_written();
  const bool has_news = std::exchange(findings_, findings) != findings;
  const bool has_another_rank_written = std::exchange(seen_, written) != written;
  const Turn turn(path_);
  if ((has_another_rank_written && !has_news) || !turn.try_take()) return;
  std::set<uint64_t> jobs = jobs_on_host();
  const Assessment whole = assess(session, *session.read(selection_of(jobs)),
                                  {Summary::kTop, Detail::without_libraries});
  write(session, std::move(jobs), whole, false);
}

void HostSummarizer::conclude(Session& session, const Assessment& own) {
  if (!is_needed(own)) return;
  const Turn turn(path_);
  turn.wait();
  std::set<uint64_t> jobs = jobs_on_host();
  if (jobs.size() == 1) return write(session, std::move(jobs), own, true);
  // The last rank of the host to end writes for all.
  for (const uint64_t job : jobs) {
    if (job != job_.job &&
        std::ranges::any_of(roll_call(job_.folders.front(), job), &LiveLedger::running))
      return;
  }
  try {
    if (const Summary last = read_summary(path_);
        last.is_final && last.jobs == jobs && !last.assessment.report.is_live)
      return;
  } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): there is none yet
  }
  const Assessment whole = assess(session, *session.read(selection_of(jobs)), {Summary::kTop});
  write(session, std::move(jobs), whole, true);
}

void save_last_summary(Session& session, const Selection& job, const Assessment& own) try {
  HostSummarizer(job).conclude(session, own);
} catch (const std::runtime_error& why) {
  if (!is_quiet()) log_warning(std::string("this host has no last summary: ") + why.what());
}

}  // namespace leakline::cli
