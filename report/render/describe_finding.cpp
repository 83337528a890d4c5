// The wording for findings.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"

namespace leakline {
namespace {

int64_t rounded(double value) { return std::abs(value) < 9e18 ? std::llround(value) : 0; }

Kind kind_of(const Finding& finding) {
  return finding.kinds.empty() ? Kind::heap : finding.kinds.front();
}

std::string describe_rate(const Finding& finding) {
  // The few heap blocks that go with a thread or a child are not what it costs.
  const bool is_task = kind_of(finding) == Kind::thread || kind_of(finding) == Kind::child;
  const double bytes = finding.bytes_per_second.value_or(0);
  return describe_pace(kind_of(finding), finding.count_per_second.value_or(0),
                       is_task && bytes < 64 << 10 ? 0 : bytes);
}

// "+480 KiB a step", or nothing.
std::string describe_step(const Finding& finding) {
  const Kind kind = kind_of(finding);
  const double count = finding.count_per_step.value_or(0);
  const bool is_step = finding.callback.empty();
  const std::string step = is_step ? " a step" : " each time the line runs";
  if (finding.curve_in_bytes || count <= 0) {
    const int64_t bytes = rounded(finding.bytes_per_step.value_or(0));
    return bytes <= 0 ? "" : '+' + format_bytes(bytes) + step;
  }
  if (count < 0.75)
    return "+1 " + std::string(row_of(kind).one) + " in " +
           format_count(std::max<int64_t>(rounded(1 / count), 2)) +
           (is_step ? " steps" : " runs of the line");
  return '+' + counted(rounded(count), row_of(kind).one, row_of(kind).many) + step;
}

// Nothing unless the holes that it pins outweigh its own bytes.
std::string describe_cost(const Finding& finding) {
  if (finding.pinned_bytes <= finding.grown.bytes) return "";
  const std::string rate = describe_rate({.bytes_per_second = finding.resident_bytes_per_second});
  return rate.substr(0, rate.find(" of ")) + " with the holes that it pins";
}

std::string describe_reason(const Finding& finding, Reason reason) {
  switch (reason) {
    case Reason::growing:
      return joined({describe_rate(finding), describe_step(finding), describe_cost(finding)}, ", ");
    case Reason::lost:
      return describe_amount(Kind::heap, finding.lost) + " that nothing points to";
    case Reason::left_behind:
      return describe_amount(Kind::shm, finding.left_behind) + " of shared memory outlived the job";
    case Reason::cycle:
      break;
  }
  std::string text = "held until Python's cycle collector ran";
  if (finding.piled_bytes > 0) {
    text = "up to " + format_bytes(finding.piled_bytes) +
           " piled up until Python's cycle collector ran";
  }
  if (finding.collections > 1) text += ", " + format_count(finding.collections) + " times";
  return text;
}

bool has(const Finding& finding, Reason reason) {
  return std::ranges::find(finding.reasons, reason) != finding.reasons.end();
}

std::string describe_growth(const Report& report, const Finding& finding) {
  std::string text;
  const Kind kind = kind_of(finding);
  if (has(finding, Reason::growing) && !finding.grown.empty()) {
    const bool only_bytes = finding.grown.count <= 0;
    text = "grew by " +
           (only_bytes ? format_bytes(finding.grown.bytes) : describe_amount(kind, finding.grown));
  }
  if (has_several_processes(report) && !finding.processes.empty()) {
    // The amount is that of the workers which ran side by side.
    const bool took_turns = std::ranges::any_of(finding.processes, [&](int process) {
      return report.processes.at(process).started >=
             report.processes.at(finding.processes.front()).ended;
    });
    text += text.empty() ? "in " : took_turns && kind != Kind::shm ? " at a time in " : " in ";
    text += finding.processes.size() == 1
                ? describe_process(report, finding.processes.front())
                : describe_pids(report, finding.processes, finding.unlisted);
  }
  return text;
}

}  // namespace

// A slow leak reads better by the minute, the hour or the day.
std::string describe_pace(Kind kind, double count, double bytes, std::string_view units) {
  constexpr std::array<std::pair<double, std::string_view>, 4> kPeriods = {
      {{1, "/s"}, {60, "/min"}, {3600, "/h"}, {86400, "/day"}}};
  const bool bytes_lead = bytes > 0 && (has_only_bytes(kind) || is_cuda_memory(kind) || count <= 0);
  const double rate = bytes_lead ? bytes / 100 : count;
  const auto [seconds, period] = *std::find_if(kPeriods.begin(), kPeriods.end() - 1,
                                               [&](auto each) { return rate * each.first >= 1; });

  std::string in_bytes;
  if (bytes * seconds >= 1) in_bytes = '+' + format_bytes(rounded(bytes * seconds)).append(period);
  std::string in_units;
  if (const int64_t tenths = rounded(count * seconds * 10); tenths > 0) {
    const bool whole = tenths >= 100 || tenths % 10 == 0;
    in_units = '+' + format_count(whole ? (tenths + 5) / 10 : tenths / 10);
    if (!whole) in_units += '.' + std::to_string(tenths % 10);
    in_units.append(" ").append(units.empty() ? row_of(kind).in_full : units).append(period);
  }
  if (in_units.empty()) {
    return in_bytes.empty() ? in_bytes : in_bytes.append(" of ").append(name_of(kind));
  }
  if (in_bytes.empty()) return in_units;
  return bytes_lead ? in_bytes + " (" + in_units + ')' : in_units + " (" + in_bytes + ')';
}

std::string describe_units(Kind kind, double count) {
  return fmt::format("{:.3g} {}", count,
                     std::abs(count - 1) < 0.005 ? row_of(kind).one : row_of(kind).many);
}

std::string describe_reasons(const Finding& finding) {
  std::string text;
  for (const Reason reason : finding.reasons) {
    if (!text.empty()) text += ", ";
    for (const char c : name_of(reason))
      text += c == '-' ? ' ' : static_cast<char>(std::toupper(c));
  }
  return text;
}

std::string describe_measure(const Finding& finding) {
  return finding.reasons.empty() ? "" : describe_reason(finding, finding.reasons.front());
}

std::string describe_limit(std::optional<double> seconds_left, const std::string& limit) {
  const double seconds = seconds_left.value_or(-1);
  // A limit that is years away is no news.
  if (std::isnan(seconds) || seconds < 0 || seconds > 365 * 86400) return {};
  const std::string what = limit.empty() ? "limit reached" : printable(limit);
  if (seconds < 1) return what + " now";
  const auto about = [&](double unit, const char* name) {
    return what + " in about " + format_count(rounded(seconds / unit)) + name;
  };
  if (seconds < 120) return about(1, " s");
  if (seconds < 7200) return about(60, " min");
  return seconds < 2 * 86400 ? about(3600, " h") : about(86400, " days");
}

std::vector<std::string> finding_notes(const Report& report, const Finding& finding) {
  std::vector<std::string> notes = {
      joined({describe_growth(report, finding), joined(finding.evidence, "; ")}, ": ")};
  if (finding.processes.size() > 1 && !ray_titles_of(report, finding.processes).empty())
    notes.push_back("in " + describe_placement(report, finding.processes));
  if (!finding.test.empty()) notes.push_back("in test " + abridged(finding.test, 300));
  if (!finding.example.empty())
    notes.push_back("in the example at " + abridged(finding.example, 300));
  if (!finding.leaking_ranks.empty()) {
    std::string note = "leaks on " + describe_ranks(finding.leaking_ranks);
    if (!finding.clean_ranks.empty()) note += ", but not on " + describe_ranks(finding.clean_ranks);
    const auto unknown = std::ranges::count_if(
        finding.processes, [&](int process) { return !report.processes.at(process).rank; });
    if (unknown > 0)
      note += ", and in " + counted(unknown, "process", "processes") + " of no known rank";
    notes.push_back(note);
  }
  for (size_t i = 1; i < finding.reasons.size(); ++i) {
    notes.push_back(describe_reason(finding, finding.reasons[i]));
  }
  if (!finding.library.empty() && !finding.keeper) {
    notes.emplace_back(
        "the program keeps objects that this library has made, such as tables or frames, or the "
        "library leaks");
  }
  if (const GpuPool* pool = finding.gpu_pool) {
    notes.push_back("the line only made " + std::string(pool->library) + "'s pool grow" +
                    (pool->to_be_exact.empty() ? "" : "; for exact lines, ") +
                    std::string(pool->to_be_exact));
  } else if (finding.approximate) {
    notes.push_back(std::string("the line is approximate: it asked for ") +
                    (finding.library.empty() ? "the arenas that Python's small objects share"
                                             : "the mappings that the library's objects share"));
  }
  if (finding.is_in_jit)
    notes.emplace_back(
        "the line is approximate: CPython's JIT does not keep it current; PYTHON_JIT=0 gives the "
        "exact one");
  if (finding.during)
    notes.emplace_back("a library's thread acquired it while the job was at that line");
  if (finding.keeper && finding.when_full.bytes > 0)
    notes.push_back("it will hold about " + format_bytes(finding.when_full.bytes) + " when full" +
                    (finding.keeper->certain ? ", which does not fit" : ""));
  std::erase(notes, std::string());
  return notes;
}

}  // namespace leakline
