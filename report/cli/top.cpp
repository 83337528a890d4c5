// The live view. It only reads the ledgers, so the job cannot tell that it is watched.
#include <unistd.h>

#include <cmath>
#include <iostream>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/cli/session.h"
#include "report/cli/terminal.h"
#include "report/render/describe.h"
#include "report/render/text_writer.h"
#include "report/trace/writers.h"
#include "report/watch/sample.h"

namespace leakline::cli {
namespace {

constexpr double kRateWindowSeconds = 10;

std::string summary_of(const Sample& sample) {
  return (sample.running == 0 ? "the job has ended"
                              : counted(sample.running, "process", "processes") + " running") +
         ", " +
         joined({format_duration(sample.job_seconds), describe_left_out(sample.left_out)}, "; ");
}

std::string padded(std::string text, size_t width) {
  return text.append(width - std::min(width - 1, text.size()), ' ');
}

class View {
 public:
  View(const fs::path& folder, const TextStyle& style)
      : folder_(folder), style_(style), sources_(style.sysroot) {}

  void add(Sample sample) {
    samples_.push_back(std::move(sample));
    while (samples_.size() > 2 &&
           samples_.back().seconds - samples_[1].seconds > kRateWindowSeconds)
      samples_.pop_front();
  }

  std::vector<std::string> lines(size_t rows, const std::string& status) {
    const Sample& now = samples_.back();
    std::vector<std::string> lines = {paint(style_, Ink::bold, "leakline top: " + summary_of(now)) +
                                          "  " + printable(folder_.string()),
                                      paint(style_, Ink::dim, status), ""};
    if (now.memory > 0) lines.back() = "memory  " + format_bytes(std::llround(now.memory));
    for (const Kind kind : kKinds) {
      const Amount total = now.totals[index_of(kind)];
      if (row_of(kind).has_device && total.empty()) continue;
      lines.push_back(row(kind, total + now.inherited[index_of(kind)],
                          rate_of(total - samples_.front().totals[index_of(kind)])));
    }
    lines.insert(lines.end(), {"", paint(style_, Ink::bold, "Fastest-growing lines")});
    std::vector<std::pair<std::pair<double, int64_t>, const decltype(now.lines)::value_type*>>
        ranked;
    for (const auto& entry : now.lines) {
      // 64 KiB weighs as much as one counted unit, as in the default thresholds.
      const auto weigh = [&](Amount amount) {
        return amount.bytes / 1024 +
               (has_only_bytes(std::get<Kind>(entry.first)) ? 0 : amount.count * 64);
      };
      const Sample::Rate rate = rate_of(entry.first, entry.second);
      ranked.push_back({{weigh({std::llround(rate.count * 60), std::llround(rate.bytes * 60)}),
                         weigh(entry.second.amount)},
                        &entry});
    }
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
    for (size_t index = 0; index < ranked.size() && lines.size() + 2 <= rows; ++index) {
      const auto& [key, line] = *ranked[index].second;
      lines.push_back(row(std::get<Kind>(key), line.amount, rate_of(key, line)));
      lines.push_back("        " +
                      paint(style_, Ink::cyan,
                            line.frame ? describe_frame(*line.frame) : std::string(kNoStack)) +
                      "  " + (line.frame ? sources_.text_of(*line.frame) : ""));
    }
    return lines;
  }

 private:
  [[nodiscard]] Sample::Rate rate_of(Amount change) const {
    const double seconds = samples_.back().seconds - samples_.front().seconds;
    if (change.empty()) return {};
    return {static_cast<double>(change.count) / seconds,
            static_cast<double>(change.bytes) / seconds};
  }

  [[nodiscard]] Sample::Rate rate_of(const Sample::Key& key, const Sample::Line& line) const {
    const auto earlier = samples_.front().lines.find(key);
    return line.rate.value_or(
        rate_of(line.amount -
                (earlier == samples_.front().lines.end() ? Amount{} : earlier->second.amount)));
  }

  [[nodiscard]] std::string row(Kind kind, Amount now, Sample::Rate rate) const {
    std::string text;
    if (rate.count != 0) {
      const int64_t tenths = std::llround(std::abs(rate.count) * 10);
      text = (rate.count > 0 ? "+" : "-") + format_count(tenths / 10) +
             (tenths < 100 ? "." + std::to_string(tenths % 10) : "") + "/s";
    }
    if (rate.bytes != 0)
      text = padded(text, 12) + (rate.bytes > 0 ? "+" : "") +
             format_bytes(std::llround(rate.bytes)) + "/s";
    const bool exact = !samples_.back().estimated[index_of(kind)];
    const bool rises = (weighed_in_bytes(kind) ? rate.bytes : rate.count) > 0;
    return padded_name(kind) + padded(describe_amount(kind, now, exact), 36) +
           paint(style_, rises ? Ink::red : Ink::dim, text);
  }

  const fs::path& folder_;
  const TextStyle& style_;
  SourceLines sources_;
  std::deque<Sample> samples_;
};

}  // namespace

int top(const std::string& target, double interval, const AnalysisOptions& analysis) {
  const fs::path folder = resolve_target(target);
  Session session(analysis, false);
  const TextStyle style = session.style_for(STDOUT_FILENO);
  View view(folder, style);
  const auto update = [&] {
    const auto job = session.read({{folder}, {}, {}, {}});
    Sample sample = take_sample(*job);
    add_rates(*job, analysis.thresholds, sample);
    view.add(std::move(sample));
  };
  update();
  if (isatty(STDOUT_FILENO) == 0)
    throw UsageError("top needs a terminal; for a script, use leakline report");

  const std::string keys = "s: snapshot   q: quit";
  std::string status = keys;
  const Terminal terminal;
  for (;;) {
    Terminal::draw(view.lines(Terminal::rows(), status));
    const char key = terminal.wait_for_key(interval);
    if (key == 'q') return 0;
    if (key == 's')
      status = keys + "   snapshot " + std::to_string(save_snapshot(folder)) + " saved";
    update();
  }
}

}  // namespace leakline::cli
