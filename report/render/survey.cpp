#include "report/render/survey.h"

#include <algorithm>
#include <cmath>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/describe_keeper.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

constexpr size_t kMostNames = 3;

std::string headline_of(const Survey& survey) {
  const SurveyedProcess& first = survey.processes.front();
  const auto others = std::count_if(survey.processes.begin() + 1, survey.processes.end(),
                                    [](const SurveyedProcess& each) { return !each.has_ended; });
  return (survey.growth.empty() ? "nothing grew"
                                : counted(std::ssize(survey.growth), "thing grew", "things grew")) +
         " over " + format_duration(survey.seconds) + " in pid " + std::to_string(first.pid) +
         " (" + describe_command(first.command) + ')' +
         (others > 0 ? " and " + counted(others, "descendant", "descendants") : "") +
         (first.has_ended ? ", which then ended" : "");
}

std::string memory_line_of(const Survey& survey) {
  const double rate = survey.resident_bytes_per_second;
  std::string text =
      "memory: " + format_bytes(survey.processes.front().resident_bytes) + " resident";
  if (survey.processes.size() > 1)
    text += " in pid " + std::to_string(survey.processes.front().pid);
  if (std::abs(rate) < 1) return text + ", and level";
  text += std::string(rate > 0 ? ", +" : ", -") + format_bytes(std::llround(std::abs(rate))) + "/s";
  if (survey.processes.size() > 1) text += " in all";
  if (survey.explained_bytes_per_second <= 0) return text;
  const int64_t percent = std::llround(100 * survey.explained_bytes_per_second / rate);
  return text + ", of which the keepers' items are " +
         (percent == 0 ? "under 1" : std::to_string(percent)) + '%';
}

std::string describe_extent(const Survey& survey, const Increase& increase) {
  const std::string whole = format_duration(survey.seconds);
  std::vector<std::string> clauses = {
      increase.rising_for == 0 ? "it rose in only a part of the " + whole
      : increase.rising_for < 0.8 * survey.seconds
          ? "it rose for " + format_duration(increase.rising_for) + " of the " + whole
          : "it rose all through the " + whole};
  if (increase.keeper && weighed_in_bytes(increase.kind)) {
    if (increase.held.bytes > 0)
      clauses.push_back("it holds about " + format_bytes(increase.held.bytes));
  } else if (!increase.held.empty()) {
    clauses.push_back("there are now " + describe_amount(increase.kind, increase.held));
  }
  if (survey.processes.size() > 1) {
    std::vector<std::string> pids;
    for (const int pid : increase.pids) pids.push_back(std::to_string(pid));
    clauses.front() +=
        (pids.size() == 1 ? " in pid " : " in pids ") + abridged(joined(pids, " "), 60);
  }
  return joined(clauses, "; ");
}

class SurveyWriter {
 public:
  SurveyWriter(const Survey& survey, const TextStyle& style, std::ostream& out)
      : survey_(survey), style_(style), out_(out) {}

  void write() {
    out_ << "leakline: "
         << paint(style_, survey_.growth.empty() ? Ink::green : Ink::red, headline_of(survey_))
         << '\n'
         << memory_line_of(survey_) << '\n';
    const size_t shown = style_.top == 0 ? survey_.growth.size()
                                         : std::min<size_t>(survey_.growth.size(), style_.top);
    for (size_t index = 0; index < shown; ++index) increase(index);
    if (shown < survey_.growth.size())
      out_ << "\nand " << survey_.growth.size() - shown << " more; --top 0 shows them all\n";
    const bool has_keeper = !survey_.growth.empty() && survey_.growth.front().keeper;
    if (!has_keeper || !survey_.growth.front().is_steady) largest();
    if (!survey_.growth.empty() && !(has_keeper && survey_.growth.front().keeper->grown_at))
      busy_lines();
    out_ << '\n';
    for (const std::string& warning : survey_.warnings)
      out_ << paint(style_, Ink::yellow, "warning: ") << printable(warning) << '\n';
    out_ << paint(style_, Ink::dim,
                  survey_.growth.empty() ? "That holds only for these seconds. Growth that comes "
                                           "once in an epoch needs a longer --for."
                                         : "The job is not traced, so no acquiring line is known. "
                                           "A warm-up looks the same until it ends.")
         << '\n';
  }

 private:
  std::string quoted(const Frame& frame) {
    return joined({paint(style_, Ink::cyan, describe_frame(frame)), sources_.text_of(frame)},
                  ":  ");
  }

  void increase(size_t index) {
    const Increase& its = survey_.growth[index];
    const bool has_items = its.keeper && weighed_in_bytes(its.kind);
    std::string pace = describe_pace(its.kind, its.count_per_second, its.bytes_per_second,
                                     has_items ? "items" : "");
    if (has_items && its.kind != Kind::heap && its.count_per_second > 0)
      pace += its.kind == Kind::gpu ? " of GPU memory" : " of shared memory";
    const std::string number = std::to_string(index + 1) + ". ";
    out_ << '\n'
         << number
         << joined({its.rising_for > 0 ? paint(style_, Ink::red, "GROWING")
                                       : paint(style_, Ink::yellow, "GREW"),
                    paint(style_, Ink::bold, pace), sparkline(its.curve),
                    paint(style_, Ink::yellow, describe_limit(its.seconds_to_limit, its.limit))},
                   "  ")
         << '\n';
    const auto line = [&](std::string_view text) {
      out_ << std::string(number.size(), ' ') << text << '\n';
    };
    if (its.keeper) line(paint(style_, Ink::bold, describe_keeper(*its.keeper)));
    if (its.keeper && its.keeper->grown_at)
      line(std::string(filled_at(*its.keeper)) + quoted(*its.keeper->grown_at));
    for (const NameGroup& group :
         std::span(its.names).first(std::min(its.names.size(), kMostNames)))
      line(format_count(group.count) + " new: " + abridged(group.pattern, 120));
    line(describe_extent(survey_, its));
    for (const std::string& note : its.notes) line(printable(note));
    if (its.hint) line(advice_for(*its.hint));
  }

  void largest() {
    if (!survey_.largest.empty())
      out_ << '\n' << paint(style_, Ink::bold, "Largest holders") << '\n';
    for (const LargeHolder& each : survey_.largest)
      out_ << "  about " << format_bytes(each.bytes)
           << (each.kind == Kind::gpu ? " of GPU memory" : "") << " in "
           << describe_holder(each.keeper) << '\n';
  }

  void busy_lines() {
    if (!survey_.lines.empty())
      out_ << '\n' << paint(style_, Ink::bold, "Your lines that ran most often") << '\n';
    for (const BusyLine& each : survey_.lines)
      out_ << "  " << std::llround(100 * each.share) << "%  " << quoted(each.frame) << '\n';
  }

  const Survey& survey_;
  const TextStyle& style_;
  std::ostream& out_;
  SourceLines sources_;
};

}  // namespace

void render_survey(const Survey& survey, const TextStyle& style, std::ostream& out) {
  SurveyWriter(survey, style, out).write();
}

}  // namespace leakline
