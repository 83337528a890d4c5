#include "report/render/diff.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"
#include "report/render/markdown_text.h"

namespace leakline {
namespace {

constexpr size_t kHoldingsShown = 10;

// What changed, where, and from what to what.
struct ChangeRow {
  std::string what;
  std::string place;
  std::string before;
  std::string after;
};

std::string place_in(const std::string& file, int line, const std::string& function) {
  return abridged(joined({line > 0 ? file + ':' + std::to_string(line) : file, function}, " in "),
                  200);
}

// Both sides have one measure: the amount for each step unless one of them lacks it.
ChangeRow row_of(const LeakChange& leak) {
  const auto is_known = [&](double LeakOfLine::*rate) {
    return (!leak.before || *leak.before.*rate > 0) && (!leak.after || *leak.after.*rate > 0);
  };
  const auto amount = [&](double value) {
    return leak.unit == "bytes" ? format_bytes(std::llround(value))
           : value < 100        ? fmt::format("{:.3g} {}", value, printable(leak.unit))
                                : format_count(std::llround(value)) + ' ' + printable(leak.unit);
  };
  const auto describe = [&](const std::optional<LeakOfLine>& side) -> std::string {
    if (!side) return "none";
    if (is_known(&LeakOfLine::per_step)) return '+' + amount(side->per_step) + " a step";
    if (is_known(&LeakOfLine::per_second)) return '+' + amount(side->per_second) + "/s";
    return amount(static_cast<double>(side->amount));
  };
  return {std::string(name_of(leak.change)) + ", " + printable(leak.reason),
          place_in(leak.file, (leak.after ? leak.after : leak.before)->line, leak.function),
          describe(leak.before), describe(leak.after)};
}

ChangeRow row_of(const HoldingChange& holding) {
  const auto describe = [&](Amount amount) {
    return weighed_in_bytes(holding.kind) ? format_bytes(amount.bytes) : format_count(amount.count);
  };
  const std::string place = place_in(holding.file, 0, holding.function);
  const bool is_more = weight_of(holding.kind, holding.after - holding.before) > 0;
  return {(is_more ? "more " : "less ") + std::string(name_of(holding.kind)),
          holding.is_import ? "imports"
          : place.empty()   ? "no line of yours"
                            : place,
          describe(holding.before), describe(holding.after)};
}

std::vector<std::pair<std::string_view, std::vector<ChangeRow>>> tables_of(
    const Difference& difference) {
  std::vector<std::pair<std::string_view, std::vector<ChangeRow>>> tables = {
      {"Leaks", {}}, {"Held before teardown", {}}};
  for (const LeakChange& leak : difference.leaks) tables[0].second.push_back(row_of(leak));
  for (const HoldingChange& holding : difference.holdings) {
    if (tables[1].second.size() < kHoldingsShown) tables[1].second.push_back(row_of(holding));
  }
  std::erase_if(tables, [](const auto& table) { return table.second.empty(); });
  return tables;
}

std::string summary_of(const Difference& difference) {
  std::vector<std::string> parts;
  for (const Change change :
       {Change::added, Change::worse, Change::same, Change::better, Change::gone}) {
    if (const auto count = std::ranges::count(difference.leaks, change, &LeakChange::change))
      parts.push_back(format_count(count) + ' ' + std::string(name_of(change)));
  }
  return parts.empty() ? "no line leaks in either run" : "leaking lines: " + joined(parts, ", ");
}

std::string describe_runs(const Difference& difference) {
  const auto describe = [](const ComparedRun& run) {
    return (run.peak_bytes ? format_bytes(*run.peak_bytes) : "unknown") + " in " +
           format_duration(run.seconds);
  };
  return "peak memory: " + describe(difference.before) + " -> " + describe(difference.after);
}

std::vector<std::string> doubts_of(const Difference& difference) {
  std::vector<std::string> doubts;
  for (const std::string& doubt : difference.before.doubts)
    doubts.push_back("in the old run, " + printable(doubt));
  for (const std::string& doubt : difference.after.doubts)
    doubts.push_back("in the new run, " + printable(doubt));
  return doubts;
}

}  // namespace

void render_diff_text(const Difference& difference, std::ostream& out) {
  out << "leakline: " << summary_of(difference) << '\n' << describe_runs(difference) << '\n';
  for (const auto& [title, rows] : tables_of(difference)) {
    out << '\n' << title << '\n';
    for (const ChangeRow& row : rows)
      out << "  " << row.what << ": " << row.place << ":  " << row.before << " -> " << row.after
          << '\n';
  }
  for (const std::string& doubt : doubts_of(difference)) out << "warning: " << doubt << '\n';
}

void render_diff_markdown(const Difference& difference, std::ostream& out) {
  out << "**leakline: " << summary_of(difference) << "**\n\n" << describe_runs(difference) << '\n';
  for (const auto& [title, rows] : tables_of(difference)) {
    out << "\n| " << title << " | where | old | new |\n|---|---|---|---|\n";
    for (const ChangeRow& row : rows)
      out << "| " << code_cell(row.what) << " | " << code_cell(row.place) << " | "
          << code_cell(row.before) << " | " << code_cell(row.after) << " |\n";
  }
  for (const std::string& doubt : doubts_of(difference))
    out << "\nWarning: " << code_span(doubt) << '\n';
}

void render_diff_json(const Difference& difference, std::ostream& out) {
  using Document = nlohmann::ordered_json;
  const auto if_positive = [](auto number) { return number > 0 ? Document(number) : Document(); };
  const auto of_run = [&](const ComparedRun& run) -> Document {
    return {{"trace", run.folder},
            {"seconds", run.seconds},
            {"peak_bytes", if_positive(run.peak_bytes.value_or(0))},
            {"doubts", run.doubts}};
  };
  const auto of_leak = [&](const std::optional<LeakOfLine>& side) -> Document {
    if (!side) return nullptr;
    return {{"line", if_positive(side->line)},
            {"amount", side->amount},
            {"per_step", if_positive(side->per_step)},
            {"per_second", if_positive(side->per_second)}};
  };
  const auto of_amount = [](Amount amount) -> Document {
    return {{"count", amount.count}, {"bytes", amount.bytes}};
  };
  Document json = {{"schema", 1},
                   {"old", of_run(difference.before)},
                   {"new", of_run(difference.after)},
                   {"leaks", Document::array()},
                   {"holdings", Document::array()}};
  for (const LeakChange& leak : difference.leaks)
    json["leaks"].push_back({{"change", name_of(leak.change)},
                             {"file", leak.file},
                             {"function", leak.function},
                             {"reason", leak.reason},
                             {"unit", leak.unit},
                             {"old", of_leak(leak.before)},
                             {"new", of_leak(leak.after)}});
  for (const HoldingChange& holding : difference.holdings)
    json["holdings"].push_back({{"file", holding.file},
                                {"function", holding.function},
                                {"import", holding.is_import},
                                {"kind", name_of(holding.kind)},
                                {"old", of_amount(holding.before)},
                                {"new", of_amount(holding.after)}});
  out << json.dump(2, ' ', true, Document::error_handler_t::replace) << '\n';
}

}  // namespace leakline
