#include "report/render/pass.h"

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/describe_keeper.h"
#include "report/render/inventory.h"
#include "report/render/text_writer.h"

namespace leakline {
namespace {

// What was set aside, so that a pass is not taken for more than it is.
std::vector<std::string> things_set_aside(const Report& report, const GateResult* gate) {
  std::vector<std::string> parts;
  if (gate != nullptr) {
    parts = describe_excuses(*gate);
    if (const auto count = std::ssize(gate->repeated_tests); count > 0)
      parts.push_back(counted(count, "test", "tests") + " ran again in a second process");
    if (const auto count = std::ssize(gate->spared_tests); count > 0)
      parts.push_back(counted(count, "test", "tests") + " left little and did not run again");
  }
  parts.push_back(describe_users_suppressions(report));
  parts.push_back(describe_unjudged_processes(report));
  return parts;
}

}  // namespace

std::string explanation_in_one_line(const Report& report, const Explanation& sum) {
  const bool has_line = sum.blame.has_value();
  return std::string(name_of(sum.cause)) + ": " +
         joined({describe_explanation(sum),
                 has_line ? "at " + describe_frame(report.frames.at(*sum.blame)) : "",
                 !has_line && !sum.library.empty() && sum.cause != Cause::library_cycle
                     ? "in " + describe_pool(sum.library)
                     : "",
                 sum.keeper ? describe_keeper(*sum.keeper) : ""},
                ", ") +
         ". " + advice_for(sum);
}

void render_pass(const Report& report, const GateResult* gate, const TextStyle& style,
                 std::ostream& out) {
  // The most important first.
  std::vector<std::string> lines = {report.too_short ? std::string(kTooShort) : "",
                                    joined(things_set_aside(report, gate), "; ")};
  for (const Withdrawal& each : report.withdrawn) lines.push_back(describe_withdrawal(each));
  for (const std::string& each : report.warnings)
    lines.push_back(paint(style, Ink::yellow, "warning: ") + printable(each));
  for (const MergedExplanation& each : merge_explanations(report))
    lines.push_back(explanation_in_one_line(report, each.sum));
  std::erase(lines, "");
  const size_t room = gate == nullptr ? 4 : 3;
  if (lines.size() > room) {
    lines[room - 1] +=
        paint(style, Ink::dim, " (-v shows " + std::to_string(lines.size() - room) + " more)");
    lines.resize(room);
  }
  if (lines.size() < room && report.memory.is_known)
    lines.insert(lines.begin(), "memory: " + describe_memory(report));
  if (std::string totals = inventory_in_one_line(report); lines.size() < room && !totals.empty())
    lines.push_back(std::move(totals));

  out << painted_headline(report, style) << '\n';
  for (const std::string& line : lines) out << line << '\n';
  out << pointer_to_more(report, style);
}

}  // namespace leakline
