// The wording for frames and amounts.
#include "report/render/describe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "interpose/format/ownership.h"
#include "report/base/files.h"
#include "report/base/printable.h"
#include "report/base/shell.h"
#include "report/base/units.h"

namespace leakline {
namespace {

std::string without_signature(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string out;
  int depth = 0;
  while (!name.empty()) {
    if (name.starts_with(kAnonymous)) {
      name.remove_prefix(kAnonymous.size());
      continue;
    }
    if (depth == 0 && name.starts_with("operator")) {
      const size_t end = name.starts_with("operator()") ? 10 : name.find_first_not_of("<>=-", 8);
      out += name.substr(0, end);
      name.remove_prefix(std::min(end, name.size()));
      continue;
    }
    const char c = name.front();
    name.remove_prefix(1);
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) out += c;
    if (depth > 0 && (c == '>' || c == ')')) --depth;
  }
  if (out.ends_with(" const")) out.resize(out.size() - 6);
  return depth == 0 ? out : std::string();
}

// A library has many files of one name, and a package's __init__.py says nothing by itself.
std::string short_path(const Frame& frame) {
  std::string name(file_name(frame.file));
  if (frame.cell != 0) return "In[" + std::to_string(frame.cell) + ']';
  if (frame.own && name == "__init__.py")
    return fs::path(frame.file).parent_path().filename() / name;
  const std::string_view installed = frame.own ? "" : format::installed_name(frame.file);
  const size_t slash = installed.find('/');
  if (slash == std::string_view::npos) return name;
  return std::string(installed.substr(0, slash)) + (slash == installed.rfind('/') ? "/" : "/…/") +
         name;
}

}  // namespace

std::string sparkline(const std::vector<Point>& curve, size_t width) {
  constexpr std::array<std::string_view, 8> kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  width = std::min(width, curve.size());
  if (width == 0) return {};
  const auto [low, high] = std::ranges::minmax(curve, {}, &Point::value);
  std::string line;
  for (size_t i = 0; i < width; ++i) {
    const double value = curve[i * (curve.size() - 1) / std::max<size_t>(width - 1, 1)].value;
    const double height = (value - low.value) / (high.value - low.value);
    line += kBars[height > 0 && height <= 1 ? std::lround(height * 7) : 0];
  }
  return line;
}

std::string frame_name(const Frame& frame) {
  if (!frame.function.empty()) return printable(frame.function);
  if (frame.module.empty()) return "??";
  std::ostringstream name;
  name << printable(file_name(frame.module)) << "+0x" << std::hex << frame.offset;
  return name.str();
}

std::string short_frame_name(const Frame& frame) {
  const bool native = frame.language == Language::native;
  const std::string name = native ? without_signature(frame.function) : std::string();
  return abridged(name.empty() ? frame_name(frame) : name, 80);
}

std::string frame_place(const Frame& frame) {
  if (frame.file.empty())
    return frame.function.empty() ? "" : abridged(file_name(frame.module), 60);
  const std::string file = abridged(short_path(frame), 60);
  return frame.line > 0 ? file + ':' + std::to_string(frame.line) : file;
}

std::string describe_frame(const Frame& frame) {
  std::string name = short_frame_name(frame);
  const std::string place = frame_place(frame);
  if (place.empty()) return name;
  return frame.file.empty() ? name + " (" + place + ')' : place + " in " + name;
}

std::string describe_amount(Kind kind, Amount amount, bool exact, bool change) {
  const auto mark = [&](int64_t value) {
    return std::string(exact ? "" : "~") + (change && value > 0 ? "+" : "");
  };
  std::string text =
      mark(amount.count) + counted(amount.count, row_of(kind).one, row_of(kind).many);
  if (amount.bytes != 0 || weighed_in_bytes(kind)) {
    text += ", " + mark(amount.bytes) + format_bytes(amount.bytes);
    if (kind == Kind::fd) text += " of deleted files";
  }
  return text;
}

std::string on_device(std::optional<int> device) {
  return device ? " on GPU " + std::to_string(*device) : "";
}

std::string describe_names(const Site& site) {
  constexpr size_t kShown = 2;
  std::vector<std::string> names;
  for (const NameGroup& group : site.name_groups) {
    if (names.size() > kShown) break;
    names.push_back(abridged(group.pattern, 70));
    if (site.name_groups.size() > 1 && group.count > 1) {
      names.back() += " (" + format_count(group.count) + ')';
    }
  }
  if (names.empty()) {
    for (size_t i = 0; i < std::min(site.names.size(), kShown + 1); ++i) {
      names.push_back(abridged(site.names[i], 70));
    }
  }
  if (names.size() > kShown) names.back() = "…";
  return joined(names, ", ");
}

Amount shown_amount(const Report& report, const Site& site) {
  if (report.is_live) return site.held;
  return site.before_teardown.empty() ? site.amount : site.before_teardown;
}

Amount shown_reserved(const Report& report, Kind kind) {
  return kind != Kind::mmap ? Amount{} : report.is_live ? report.reserved_held : report.reserved;
}

Amount shown_total(const Report& report, Kind kind) {
  const size_t index = index_of(kind);
  return (report.is_live ? report.held[index] - report.inherited[index] : report.totals[index]) -
         shown_reserved(report, kind);
}

std::string command_to_report(const Report& report) {
  return "leakline report " +
         (report.folders.size() == 1 ? printable(shell_quoted(report.folders.front())) : "DIR...");
}

bool has_several_processes(const Report& report) {
  return std::ranges::count_if(report.processes, [](const Process& process) {
           return process.state != State::untraced;
         }) > 1;
}

bool is_exact(const Report& report, Kind kind) {
  return std::ranges::all_of(report.sites,
                             [&](const Site& site) { return site.kind != kind || site.exact; });
}

Kind leading_kind(const Report& report) {
  if (!report.findings.empty() && !report.findings.front().kinds.empty()) {
    return report.findings.front().kinds.front();
  }
  for (const Kind kind : kKinds) {
    if (!report.totals[index_of(kind)].empty()) return kind;
  }
  return Kind::heap;
}

}  // namespace leakline
