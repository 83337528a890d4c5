#include "report/watch/sample.h"

#include "report/analyze/findings/findings.h"

namespace leakline {
namespace {

// Where no frame is the user's, the innermost managed one or the binary that made the call.
std::optional<Frame> frame_of(Job& job, uint32_t stack) {
  if (const auto blame = job.facts.blame(stack)) return job.symbolizer.frames()[*blame];
  if (stack == 0) return std::nullopt;
  const auto& nodes = job.trace.stacks.nodes();
  for (uint32_t node = stack; node != 0; node = nodes[node].caller) {
    if (job.trace.stacks.sources()[nodes[node].source].language == Language::native) continue;
    const FrameId frame = job.symbolizer.frames_of(nodes[node]).front();
    return job.symbolizer.frames()[frame];
  }
  Frame binary;
  binary.function = fs::path(job.trace.stacks.sources()[nodes[stack].source].path).filename();
  return binary;
}

Sample::Key key_of(Kind kind, const Frame& frame) {
  const bool has_name = !frame.function.empty() || frame.module.empty();
  return {kind, frame.file.empty() ? frame.module : frame.file, frame.line,
          has_name ? frame.function : std::to_string(frame.offset)};
}

}  // namespace

Sample take_sample(Job& job) {
  Sample sample;
  sample.seconds = static_cast<double>(clock_ns(CLOCK_MONOTONIC)) / 1e9;
  for (const MergedSite& site : job.sites) {
    if (!site.exact) sample.estimated[index_of(site.kind)] = true;
    if (site.held.empty()) continue;
    sample.totals[index_of(site.kind)] += site.held;
    const auto frame = frame_of(job, site.blamed_stack());
    Sample::Line& line = sample.lines[key_of(site.kind, frame.value_or(Frame{}))];
    line = {line.amount + site.held, frame, {}};
  }
  for (const Process& process : job.tree.processes) {
    sample.running += process.state == State::running && !process.is_left_out ? 1 : 0;
    sample.job_seconds = std::max(sample.job_seconds, process.ended);
  }
  sample.left_out = job.left_out;
  sample.inherited = job.inherited;
  sample.memory = sample.running == 0 ? 0 : job.memory.at(job.seconds);
  return sample;
}

void add_rates(Job& job, Thresholds thresholds, Sample& sample) {
  for (const Finding& finding : find_leaks(job, thresholds).findings) {
    const MergedSite& site = job.sites[finding.sites.front()];
    const auto line =
        sample.lines.find(key_of(site.kind, frame_of(job, site.blamed_stack()).value_or(Frame{})));
    if (finding.count_per_second && line != sample.lines.end() &&
        std::ranges::any_of(finding.processes,
                            [&](int process) { return job.states[process].running; }))
      line->second.rate = {*finding.count_per_second, finding.bytes_per_second.value_or(0)};
  }
}

}  // namespace leakline
