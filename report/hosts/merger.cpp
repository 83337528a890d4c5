#include "report/hosts/merger.h"

#include <csignal>

#include "report/analyze/job/suppressions.h"
#include "report/base/words.h"
#include "report/hosts/sums.h"

namespace leakline {

void Merger::Sentences::add(std::string sentence) {
  constexpr size_t kMostSentences = 16;
  if (std::ranges::count(kept_, sentence) != 0) return;
  kept_.size() < kMostSentences ? kept_.push_back(std::move(sentence)) : void(++more_);
}

std::vector<std::string> Merger::Sentences::all(std::string_view what) const {
  std::vector<std::string> sentences = kept_;
  if (more_ > 0) sentences.push_back(std::to_string(more_).append(" more ").append(what));
  return sentences;
}

Merger::Merger(size_t top, size_t most_processes)
    : top_(top), merged_{{.too_short = true}}, catalogue_(merged_.report, most_processes) {}

void Merger::add(const Assessment& part, const std::string& host, size_t its_top) {
  Report& merged = merged_.report;
  const Report& report = part.report;
  ++parts_;
  catalogue_.open_host(report);
  add_figures(merged, report);
  add_standing(merged_.standing, part.standing);
  add_sentences(part, host);
  findings_.add(report, report.findings);
  undecided_.add(report, report.undecided);
  for (const Explanation& each : report.explanations) add_explanation(report, each);
  add_end(merged.post_mortem, report, report.post_mortem);
  add_end(merged.full_gpu, report, report.full_gpu);
  for (Holding line : report.memory.lines) {
    constexpr size_t kMostLines = 64;
    if (merged.memory.lines.size() == kMostLines) break;
    line.site = catalogue_.site(line.site);
    const auto known = std::ranges::find(merged.memory.lines, line.site, &Holding::site);
    known == merged.memory.lines.end() ? merged.memory.lines.push_back(line)
                                       : void(known->amount += line.amount);
  }
  for (Gpu gpu : report.gpus) {
    if (!catalogue_.listed_process(gpu.process)) continue;
    gpu.process = catalogue_.process(gpu.process);
    merged.gpus.push_back(gpu);
  }
  catalogue_.close_host(its_top);
}

void Merger::add_sentences(const Assessment& part, const std::string& host) {
  const std::string where = host.empty() ? "" : " (on " + host + ')';
  for (const std::string& doubt : part.standing.doubts) doubts_.add(doubt + where);
  // A report's first warning is a problem if it has any.
  bool is_problem = !part.report.complete;
  if (is_problem && part.report.warnings.empty()) problems_.add("a part is missing" + where);
  for (const std::string& warning : part.report.warnings) {
    if (std::exchange(is_problem, false)) {
      problems_.add(warning + where);
    } else if (warning.ends_with(kMatchedNothing)) {
      ++idle_rules_[warning];
    } else {
      warnings_.add(warning);
    }
  }
}

// Past a few processes with one explanation, the others are added to the first. Past many
// different ones, only a new cause is kept, since the gate goes by causes.
void Merger::add_explanation(const Report& part, Explanation explanation) {
  constexpr size_t kMostAlike = 16;
  constexpr size_t kMostDifferent = 64;
  const std::string cause = joined({std::string(name_of(explanation.cause)),
                                    std::string(name_of(explanation.kind)), explanation.to_decide},
                                   "\n");
  const Frame line = explanation.blame ? part.frames[*explanation.blame] : Frame{};
  const std::string key = joined({cause, line.function, std::to_string(line.line),
                                  std::string(file_name(explanation.library))},
                                 "\n");
  if (explanations_.size() >= kMostDifferent && !explanations_.contains(key)) {
    const auto alike = explanations_.lower_bound(cause);
    if (alike != explanations_.end() && alike->first.starts_with(cause)) return;
  }
  std::vector<Explanation>& all = merged_.report.explanations;
  std::vector<size_t>& alike = explanations_[key];
  if (alike.size() == kMostAlike) {
    Explanation& first = all[alike.front()];
    first.bytes += explanation.bytes;
    first.count += explanation.count;
    first.when_full += explanation.when_full;
    first.unlisted += explanation.unlisted + 1;
    return;
  }
  explanation.process = catalogue_.process(explanation.process);
  explanation.blame = catalogue_.frame(explanation.blame);
  if (explanation.site) explanation.site = catalogue_.site(*explanation.site);
  alike.push_back(all.size());
  all.push_back(std::move(explanation));
}

// Once one host has run out of memory its launcher ends the others, which is no news.
void Merger::add_end(std::optional<PostMortem>& gravest, const Report& part,
                     const std::optional<PostMortem>& end) {
  const auto gravity = [](const Report& report, const PostMortem& its) {
    const Process& process = report.processes[its.process];
    return std::tuple(process.oom_kills > 0, its.limit.has_value(), process.signal == SIGKILL);
  };
  if (!end || (gravest && gravity(merged_.report, *gravest) >= gravity(part, *end))) return;
  gravest = end;
  gravest->process = catalogue_.process(end->process);
  if (end->refused_site) gravest->refused_site = catalogue_.site(*end->refused_site);
  for (Holding& line : gravest->holders) line.site = catalogue_.site(line.site);
}

Assessment Merger::finish() && {
  Report& report = merged_.report;
  findings_.finish(merged_.standing.attendance.ranks);
  undecided_.finish(merged_.standing.attendance.ranks);
  if (findings_.has_dropped_findings() || undecided_.has_dropped_findings())
    problems_.add("a report of several hosts has room for only " +
                  std::to_string(MergedFindings::kMost) + " findings");
  if (findings_.has_dropped_leftovers())
    warnings_.add("so much shared memory was left behind that the commands remove only a part");
  for (const auto& [warning, hosts] : idle_rules_) {
    if (hosts == parts_) warnings_.add(warning);
  }
  report.warnings = problems_.all("parts of the trace are missing");
  report.complete = report.warnings.empty();
  std::ranges::move(warnings_.all("warnings"), std::back_inserter(report.warnings));
  merged_.standing.doubts = doubts_.all("such reasons");
  if (parts_ > 1) {
    if (report.post_mortem) report.post_mortem->is_the_command = false;
    std::ranges::stable_sort(report.explanations, std::greater(), [](const Explanation& each) {
      return std::pair(!each.to_decide.empty(), each.bytes);
    });
  }
  std::ranges::stable_sort(report.memory.lines, std::greater(),
                           [](const Holding& line) { return line.amount.bytes; });
  std::ranges::stable_sort(report.folded, std::greater(), &Folded::count);
  catalogue_.finish(top_);
  return std::move(merged_);
}

}  // namespace leakline
