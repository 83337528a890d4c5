#include "report/render/folded.h"

#include <algorithm>

#include "report/render/describe.h"

namespace leakline {
namespace {

std::string label_of(const Frame& frame) {
  std::string label = frame_name(frame);
  if (const std::string place = frame_place(frame); !place.empty()) label += " (" + place + ')';
  std::ranges::replace(label, ';', ',');  // the format has no escape for its separator
  return label;
}

}  // namespace

void render_folded(const Report& report, std::ostream& out, std::optional<Kind> kind) {
  const Kind chosen = kind.value_or(leading_kind(report));
  std::vector<std::string> labels(report.frames.size());
  for (const Site& site : report.sites) {
    const int64_t weight = weight_of(chosen, site.before_teardown);
    if (site.kind != chosen || weight <= 0) continue;
    std::string line = site.stack.empty() ? "[no stack];" : "";
    for (auto id = site.stack.rbegin(); id != site.stack.rend(); ++id) {
      if (labels.at(*id).empty()) labels[*id] = label_of(report.frames[*id]);
      line.append(labels[*id]) += ';';
    }
    line.back() = ' ';
    out << line << weight << '\n';
  }
}

}  // namespace leakline
