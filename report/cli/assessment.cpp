#include "report/cli/assessment.h"

#include "report/analyze/gate/baseline.h"
#include "report/analyze/gate/standing.h"
#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/cli/removal.h"
#include "report/hosts/host_files.h"
#include "report/hosts/merger.h"
#include "report/hosts/roll_call.h"
#include "report/hosts/sums.h"
#include "report/render/text.h"

namespace leakline::cli {
namespace {

constexpr size_t kFewHosts = 16;

void save_findings(const Job& job, const Report& report) {
  const bool is_running =
      std::ranges::count(job.tree.processes, State::running, &Process::state) != 0;
  const bool has_names = job.symbolizer.warnings().empty();
  if (job.trace.images.empty() || job.selection.folders.size() != 1) return;
  const uint64_t id = job.trace.images.front().ledger.identity.job;
  save_packages(job.selection.folders.front(), id, job.packages.known());
  if (!is_running && has_names) Baseline(report).save(job.selection.folders.front(), id);
}

void add_problem(Report& report, std::string sentence) {
  report.warnings.insert(report.warnings.begin(), std::move(sentence));
  report.complete = false;
}

// A summary that has no ledgers beside it cannot be judged again. With no options of their own, the
// user gets the verdict of the options that the job ran with.
void require_same_judging(const Session& session, const Summary& summary, const fs::path& path) {
  if (session.hash_of_judging() != 0 && session.hash_of_judging() != summary.judging)
    throw UsageError(path.string() +
                     " was judged on its host with other options, and has no ledgers here; give "
                     "--suppressions, --only, --own and the thresholds to the run itself");
}

std::optional<Summary> try_summary(const fs::path& path, std::string& failure) {
  try {
    return read_summary(path);
  } catch (const Unreadable& why) {
    failure = cannot_read(path, why);
    return std::nullopt;
  }
}

Assessment finished(Merger& merger, const std::vector<fs::path>& folders) {
  Assessment merged = std::move(merger).finish();
  merged.report.folders.assign(folders.begin(), folders.end());
  advise_on_removal(merged.report);
  return merged;
}

Assessment with_ray_nodes(const Session& session, const Job& job, const Assessment& drivers,
                          size_t top) {
  const Selection& selection = job.selection;
  Merger merger(top);
  merger.add(drivers, "", top);
  for (const fs::path& folder : selection.folders) {
    for (std::string& gap : read_ray_gaps(folder, selection.jobs(), !drivers.report.is_live))
      merger.add_problem(std::move(gap));
    for (const fs::path& path : files_in(folder, kRayNodeSummarySuffix, selection.jobs())) {
      std::string failure;
      std::optional<Summary> node = try_summary(path, failure);
      if (!node) {
        merger.add_problem(failure);
        continue;
      }
      if (!selection.job) require_same_judging(session, *node, path);
      node->assessment.report.is_live &= drivers.report.is_live;
      merger.add(node->assessment, node->host);
    }
  }
  return finished(merger, selection.folders);
}

// Decides for each host between its summary and its ledgers, and merges them.
class HostReader {
 public:
  HostReader(Session& session, Selection selection, Request request)
      : session_(session),
        selection_(std::move(selection)),
        request_{request.top, request.detail},
        top_(session.top_or(request.top)) {}

  // Whether to read all ledgers at once, which gives every site and the page's full charts.
  [[nodiscard]] bool wants_whole(const std::vector<HostFiles>& hosts) const {
    if (!selection_.is_at_end() || selection_.since) return true;
    const bool needs_detail = request_.detail == Detail::for_page || needs_more_sites();
    if (hosts.size() > (needs_detail ? kFewHosts : 1)) return false;
    return std::ranges::all_of(hosts, [&](const HostFiles& host) {
      std::string failure;
      const std::optional<Summary> summary = summary_for(host, failure);
      return !host.folders.empty() && (!summary || summary->is_final);
    });
  }

  Assessment merge(const std::vector<HostFiles>& hosts) {
    constexpr int64_t kBetweenUpdatesNs = 200'000'000;
    Merger merger(top_);
    int64_t updated_ns = hosts.size() > kFewHosts ? 0 : clock_ns(CLOCK_MONOTONIC);
    for (const HostFiles& host : hosts) {
      if (clock_ns(CLOCK_MONOTONIC) - updated_ns >= kBetweenUpdatesNs) {
        updated_ns = clock_ns(CLOCK_MONOTONIC);
        show_progress_line("leakline: reading host " + format_count(&host - hosts.data() + 1) +
                           " of " + format_count(std::ssize(hosts)));
      }
      add(host, merger);
    }
    show_progress_line("");
    return finished(merger, selection_.folders);
  }

 private:
  [[nodiscard]] bool needs_more_sites() const {
    return top_ == 0 || (top_ > Summary::kTop && session_.top_or(0) != 0);
  }

  [[nodiscard]] std::optional<Summary> summary_for(const HostFiles& host,
                                                   std::string& failure) const {
    if (host.summaries.size() != 1 || host.folders.size() > 1) return std::nullopt;
    std::optional<Summary> summary = try_summary(host.summaries.front(), failure);
    if (!summary) return std::nullopt;
    if (host.folders.empty()) {
      require_same_judging(session_, *summary, host.summaries.front());
      return summary;
    }
    // On a network file system the ledgers of a process that has not exited are only early copies,
    // and its own host alone can read the live ones.
    const bool are_ledgers_later =
        summary->is_final ? summary->assessment.report.is_live : summary->host == own_host();
    const bool serves = summary->judging == session_.hash_of_judging() &&
                        std::ranges::includes(summary->jobs, host.jobs) && !are_ledgers_later;
    return serves ? std::move(summary) : std::nullopt;
  }

  void add(const HostFiles& host, Merger& merger) {
    std::string failure;
    if (const std::optional<Summary> summary = summary_for(host, failure)) {
      if (!summary->is_final)
        merger.add_problem("the host " + summary->host +
                           " has not finished: its last summary is from " +
                           format_duration(summary->assessment.report.seconds) +
                           " into the job, and it is still running or was lost");
      merger.add(summary->assessment, summary->host);
    } else if (host.folders.empty()) {
      merger.add_problem("the host " + host.name + " is missing: " + failure);
    } else {
      Selection its = selection_;
      its.folders = host.folders;
      its.of_host = JobFilter(host.jobs);
      merger.add(assess(session_, *session_.read(its), request_), host.name, top_);
    }
  }

  Session& session_;
  Selection selection_;
  Request request_;
  size_t top_;
};

std::vector<fs::path> without_repeats(const std::vector<fs::path>& folders) {
  std::vector<fs::path> different;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    std::error_code error;
    if (seen.insert(fs::weakly_canonical(folder, error)).second || error)
      different.push_back(folder);
  }
  return different;
}

// A folder with nothing in it is left to the reader of ledgers, which says what is wrong with it.
bool has_each_folder_a_host(const std::vector<fs::path>& folders,
                            const std::vector<HostFiles>& hosts) {
  std::set<fs::path> used;
  for (const HostFiles& host : hosts) {
    for (const fs::path& folder : host.folders) used.insert(folder / "");
    for (const fs::path& summary : host.summaries) used.insert(summary.parent_path() / "");
  }
  return used.size() == folders.size();
}

void add_what_ledgers_lack(const std::vector<HostFiles>& hosts, Assessment& job) {
  for (const HostFiles& host : hosts) {
    if (host.folders.empty())
      add_problem(job.report, "the host " + host.name + " has only a summary here, and no ledgers");
    if (host.summaries.empty()) continue;
    // Only a summary knows of Slurm's nodes.
    std::string failure;
    if (const auto summary = try_summary(host.summaries.front(), failure))
      add_attendance(job.standing.attendance, summary->assessment.standing.attendance);
  }
}

}  // namespace

Assessment assess(Session& session, Job& job, Request request) {
  const auto choose_detail = [&](const Report& report) {
    if (request.is_for_text && !job.trace.follows_ray &&
        is_shown_as_pass(report, session.style_for(-1)))
      return Detail::without_libraries;
    // Only its stack can name a finding that has no line of the user's.
    const bool lacks_line =
        std::ranges::any_of(report.findings, [](const Finding& each) { return !each.blame; });
    return lacks_line ? std::max(request.detail, Detail::plain) : request.detail;
  };
  Assessment result = {session.analyze(job, request.top, choose_detail)};
  result.standing = standing_of(job, result.report);
  if (job.trace.follows_ray) {
    job.selection.is_at_end() && !job.selection.since
        ? void(result = with_ray_nodes(session, job, result, session.top_or(request.top)))
        : add_problem(result.report,
                      "snapshots and the peak have only Ray's driver, not its workers");
  }
  if (request.saves_findings) save_findings(job, result.report);
  return result;
}

Assessment assess(Session& session, const Selection& selection, Request request) {
  if (selection.job) return assess(session, *session.read(selection), request);
  const std::vector<fs::path> folders = without_repeats(selection.folders);
  const std::optional<std::vector<HostFiles>> hosts = list_hosts(folders);
  HostReader reader(session, selection, request);
  const bool is_whole =
      !hosts || !has_each_folder_a_host(folders, *hosts) || reader.wants_whole(*hosts);
  Assessment result =
      is_whole ? assess(session, *session.read(selection), request) : reader.merge(*hosts);
  if (is_whole && hosts) add_what_ledgers_lack(*hosts, result);
  // Whoever gives --only asks for a part of the job.
  if (!session.judging().only.empty()) return result;
  const std::vector<std::string> absent = describe_absent(result.standing.attendance);
  for (auto each = absent.rbegin(); each != absent.rend(); ++each)
    add_problem(result.report, *each);
  return result;
}

}  // namespace leakline::cli
