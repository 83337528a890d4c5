#include "report/cli/metrics.h"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <set>

#include "report/base/files.h"
#include "report/base/printable.h"
#include "report/render/describe.h"
#include "report/render/describe_memory.h"

namespace leakline::cli {
namespace {

// These two bound the number of series.
constexpr size_t kMostFindings = 10;
constexpr size_t kMostRanks = 64;

class Gauges {
 public:
  explicit Gauges(const Report& report) : report_(report) {}

  void add_job() {
    const auto running = std::ranges::count(report_.processes, State::running, &Process::state);
    gauge("processes", "The job's processes that are running.").Set(static_cast<double>(running));
    gauge("updated_timestamp_seconds", "When these values were measured.").SetToCurrentTime();
    if (report_.memory.is_known)
      gauge("memory_bytes", "The job's resident memory, with a shared page counted once.")
          .Set(running == 0 ? 0 : static_cast<double>(report_.memory.end));
  }

  // What no running process answers for, such as named shared memory, has no rank.
  void add_holdings() {
    Totals rest = report_.held;
    for (const Process& process : report_.processes) {
      if (process.state != State::running || !process.rank) continue;
      Totals totals = process.totals;
      totals[index_of(Kind::fd)].count += process.inherited_fds;
      ++totals[index_of(Kind::thread)].count;
      add_held(totals, rank_of(process));
      for (size_t kind = 0; kind < kKindCount; ++kind) rest[kind] += -totals[kind];
    }
    add_held(rest, "");
  }

  void add_findings(const std::vector<size_t>& findings) {
    gauge("findings", "The leaks that have been warned of, and still are findings.")
        .Set(static_cast<double>(findings.size()));
    for (size_t index = 0; index < std::min(findings.size(), kMostFindings); ++index) {
      const Finding& finding = report_.findings.at(findings[index]);
      for (const Pace& pace : finding.paces) add_pace(finding, pace);
    }
  }

  [[nodiscard]] std::vector<prometheus::MetricFamily> collect() const {
    return registry_.Collect();
  }

 private:
  prometheus::Gauge& gauge(const std::string& name, const std::string& help,
                           prometheus::Labels labels = {}) {
    std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
    return prometheus::BuildGauge()
        .Name("leakline_" + name)
        .Help(help)
        .Register(registry_)
        .Add(labels);
  }

  std::string rank_of(const Process& process) {
    if (!process.rank) return "";
    if (ranks_.size() < kMostRanks) ranks_.insert(*process.rank);
    return ranks_.contains(*process.rank) ? std::to_string(*process.rank) : "other";
  }

  void add_held(const Totals& totals, const std::string& rank) {
    for (const Kind kind : kKinds) {
      const Amount amount = totals[index_of(kind)];
      if (row_of(kind).has_device && report_.most[index_of(kind)].empty()) continue;
      const prometheus::Labels labels = {{"kind", std::string(name_of(kind))}, {"rank", rank}};
      gauge("held_resources", "How many of a kind are held now.", labels)
          .Increment(static_cast<double>(std::max<int64_t>(amount.count, 0)));
      if (row_of(kind).weight != Weight::count_only)
        gauge("held_bytes", "The size of what is held of a kind now.", labels)
            .Increment(static_cast<double>(std::max<int64_t>(amount.bytes, 0)));
    }
  }

  void add_pace(const Finding& finding, const Pace& pace) {
    const Process& process = report_.processes.at(pace.process);
    if (report_.is_live && process.state != State::running && finding.kinds.front() != Kind::shm)
      return;
    const std::string line = finding.blame ? describe_frame(report_.frames.at(*finding.blame))
                             : finding.library.empty() ? "unknown"
                                                       : describe_pool(finding.library);
    const prometheus::Labels labels = {{"kind", std::string(name_of(finding.kinds.front()))},
                                       {"line", line},
                                       {"rank", rank_of(process)}};
    gauge("finding_bytes_per_second", "How fast a leak grows in size.", labels)
        .Increment(pace.bytes_per_second);
    gauge("finding_resources_per_second", "How fast a leak grows in number.", labels)
        .Increment(pace.count_per_second);
    if (!pace.seconds_to_limit) return;
    auto& left =
        gauge("finding_seconds_to_limit", "The time until a leak reaches its first limit.", labels);
    if (timed_.insert(labels).second || *pace.seconds_to_limit < left.Value())
      left.Set(*pace.seconds_to_limit);
  }

  const Report& report_;
  prometheus::Registry registry_;
  std::set<int> ranks_;
  std::set<prometheus::Labels> timed_;
};

std::vector<prometheus::MetricFamily> families_of(const Report& report,
                                                  const std::vector<size_t>& findings) {
  Gauges gauges(report);
  gauges.add_job();
  gauges.add_findings(findings);
  gauges.add_holdings();
  return gauges.collect();
}

}  // namespace

std::string render_metrics(const Report& report, const std::vector<size_t>& findings) {
  return prometheus::TextSerializer().Serialize(families_of(report, findings));
}

void save_metrics(const Report& report, const std::vector<size_t>& findings,
                  const std::string& file) {
  // node_exporter merges all the files of its folder, and rejects a series that is in two of them.
  const auto traced = std::ranges::find_if(report.processes, &Process::job);
  const std::string job = std::to_string(traced == report.processes.end() ? 0 : traced->job);
  std::vector<prometheus::MetricFamily> families = families_of(report, findings);
  for (prometheus::MetricFamily& family : families) {
    for (prometheus::ClientMetric& series : family.metric)
      series.label.insert(series.label.end(),
                          {{"job_id", job}, {"trace", printable(report.folders.front())}});
  }
  // node_exporter runs as another user, and passes over a file with this suffix.
  const std::string draft = file + ".new";
  write_whole_file(draft, prometheus::TextSerializer().Serialize(families), true);
  fs::permissions(draft, fs::perms::group_read | fs::perms::others_read, fs::perm_options::add);
  fs::rename(draft, file);
}

}  // namespace leakline::cli
