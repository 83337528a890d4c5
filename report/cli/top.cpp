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
         ", " + format_duration(sample.job_seconds);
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
    for (const Kind kind : kKinds) {
      lines.push_back(
          row(kind, now.totals[index_of(kind)], samples_.front().totals[index_of(kind)]));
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
      ranked.push_back(
          {{weigh(entry.second.amount - earlier(entry.first)), weigh(entry.second.amount)},
           &entry});
    }
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
    for (size_t index = 0; index < ranked.size() && lines.size() + 2 <= rows; ++index) {
      const auto& [key, line] = *ranked[index].second;
      lines.push_back(row(std::get<Kind>(key), line.amount, earlier(key)));
      lines.push_back("        " +
                      paint(style_, Ink::cyan,
                            line.frame ? describe_frame(*line.frame) : std::string(kNoStack)) +
                      "  " + (line.frame ? sources_.text_of(*line.frame) : ""));
    }
    return lines;
  }

 private:
  [[nodiscard]] Amount earlier(const Sample::Key& key) const {
    const auto found = samples_.front().lines.find(key);
    return found == samples_.front().lines.end() ? Amount{} : found->second.amount;
  }

  [[nodiscard]] std::string row(Kind kind, Amount now, Amount before) const {
    const double seconds = samples_.back().seconds - samples_.front().seconds;
    const Amount change = now - before;
    std::string rate;
    if (change.count != 0) {
      const double count = static_cast<double>(change.count) / seconds;
      const int64_t tenths = std::llround(std::abs(count) * 10);
      rate = (count > 0 ? "+" : "-") + format_count(tenths / 10) +
             (tenths < 100 ? "." + std::to_string(tenths % 10) : "") + "/s";
    }
    if (change.bytes != 0) {
      rate = padded(rate, 12) + (change.bytes > 0 ? "+" : "") +
             format_bytes(std::llround(static_cast<double>(change.bytes) / seconds)) + "/s";
    }
    const bool exact = !samples_.back().estimated[index_of(kind)];
    return padded_name(kind) + padded(describe_amount(kind, now, exact), 36) +
           paint(style_, weight_of(kind, change) > 0 ? Ink::red : Ink::dim, rate);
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
  view.add(take_sample(*session.read({{folder}, {}, {}, {}})));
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
    view.add(take_sample(*session.read({{folder}, {}, {}, {}})));
  }
}

}  // namespace leakline::cli
