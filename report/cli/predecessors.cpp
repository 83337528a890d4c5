#include "report/cli/predecessors.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <iostream>
#include <sstream>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/cli/assessment.h"
#include "report/hosts/host_files.h"
#include "report/hosts/summary.h"
#include "report/trace/writers.h"

namespace leakline::cli {
namespace {

constexpr std::string_view kPendingSuffix = ".pending";

std::string stem_of_pending() { return '.' + host_in_file_names(own_host()); }

// A lock that another host holds may not show through a network file system. A ledger there has a
// live copy elsewhere.
bool is_on_network(const fs::path& folder, uint64_t job) {
  const std::vector<LiveLedger> processes = roll_call(folder, job);
  return processes.empty() || !processes.front().ledger.live_path.empty();
}

// Removing the file first keeps a report that runs out of memory from doing so at every start.
bool claim_if_abandoned(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0 && unlink(path.c_str()) == 0;
}

std::optional<uint64_t> claim_last_predecessor(const fs::path& folder) {
  std::optional<std::pair<fs::file_time_type, uint64_t>> last;
  bool trusts_other_hosts = true;
  for (const fs::path& path : files_in(folder, kPendingSuffix)) {
    const std::optional<uint64_t> job = job_in(path.filename().native(), kPendingSuffix);
    if (!job) continue;
    if (path.filename() != name_for_job(stem_of_pending(), *job, kPendingSuffix)) {
      trusts_other_hosts = trusts_other_hosts && !is_on_network(folder, *job);
      if (!trusts_other_hosts) continue;
    }
    std::error_code gone;
    const std::pair candidate(fs::last_write_time(path, gone), *job);
    if (claim_if_abandoned(path) && (!last || candidate > *last)) last = candidate;
  }
  return last ? std::optional(last->second) : std::nullopt;
}

// The cgroup that counted the OOM kill has gone with its container, so only the last measure tells.
std::string describe_last_room(const Job& job, const Report& report) {
  const Ledger* ledger = report.post_mortem && !job.trace.follows_ray
                             ? job.ledger_of(report.post_mortem->process)
                             : nullptr;
  const int64_t room = ledger == nullptr ? 0 : ledger->room_for(Limit::memory, {});
  if (room <= 0 || room > report.memory.peak / 8) return "";
  return " It was near its memory limit, with " + format_bytes(room) + " left when last measured.";
}

}  // namespace

PendingReport::PendingReport(const fs::path& folder, uint64_t job)
    : path_(folder / name_for_job(stem_of_pending(), job, kPendingSuffix)) {
  // It gets its name once it is locked, since ranks that share the folder start together.
  const std::string draft = path_.string() + ".new";
  file_.emplace(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (flock(file_->get(), LOCK_EX | LOCK_NB) != 0 || rename(draft.c_str(), path_.c_str()) != 0)
    unlink(draft.c_str());
}

PendingReport::~PendingReport() { unlink(path_.c_str()); }

void report_on_predecessor(Session& session, const fs::path& folder) {
  const std::optional<uint64_t> id = claim_last_predecessor(folder);
  if (!id || roll_call(folder, *id).empty()) return;
  collect_live_ledgers(folder, *id);
  const auto job = session.read({{folder}, id});
  // The new job is starting under the same limit, so this spares the memory for libraries' symbols.
  const Report report = assess(session, *job, {Summary::kTop, Detail::without_libraries}).report;
  std::ostringstream text;
  text << "leakline: an earlier run in " << printable(folder.native())
       << " was killed before it could report." << describe_last_room(*job, report)
       << " Its report:\n";
  render_text(report, session.style_for(STDERR_FILENO), text);
  // In one piece, so that the job's own output cannot cut it.
  std::cerr << text.str() + "leakline: that was the earlier run's report\n";
}

}  // namespace leakline::cli
