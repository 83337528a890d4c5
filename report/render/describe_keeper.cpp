#include "report/render/describe_keeper.h"

#include <span>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/render/describe.h"

namespace leakline {
namespace {

std::string spelled_out(std::span<const std::string> steps) {
  std::string text;
  for (const std::string& step : steps)
    text += (text.empty() || step.starts_with('.') || step.starts_with('[') ? "" : " → ") + step;
  return abridged(text, 160);
}

std::string describe_root(const std::string& root) {
  for (const std::string_view sort : {"module ", "binary "}) {
    if (root.starts_with(sort)) return "a global of " + abridged(root.substr(sort.size()), 80);
  }
  if (constexpr std::string_view kClass = "class "; root.starts_with(kClass))
    return "a static field of " + abridged(root.substr(kClass.size()), 80);
  return (root.find(" at ") == std::string::npos ? "in " : "local to ") + abridged(root, 120);
}

}  // namespace

std::string name_of_holder(const Keeper& keeper) {
  return keeper.path.size() == 1 ? "globals()" : spelled_out(std::span(keeper.path).subspan(1));
}

std::string describe_holder(const Keeper& keeper, std::string_view when) {
  std::string type = abridged(keeper.type.substr(keeper.type.rfind('.') + 1), 60);
  if (!type.empty())
    type.insert(
        0, std::string_view("AEIOaeio").find(type[0]) == std::string_view::npos ? "a " : "an ");
  if (keeper.length) type += " of " + format_count(*keeper.length).append(keeper.bound ? "" : when);
  if (keeper.bound) type += " that stops at " + format_count(*keeper.bound);
  if (keeper.copies > 1) type += " and " + format_count(keeper.copies - 1) + " more like it";
  return joined({name_of_holder(keeper), type, describe_root(keeper.path.front())}, ", ");
}

std::string describe_keeper(const Keeper& keeper, std::string_view when) {
  std::string text =
      (keeper.certain ? "kept by " : "probably kept by ") + describe_holder(keeper, when);
  for (const Keeper& other : keeper.others) text += "; and by " + describe_holder(other, when);
  return text;
}

std::string_view filled_at(const Keeper& keeper) {
  return keeper.is_growth_observed ? "filled at " : "probably filled at ";
}

std::string describe_cycle(const std::vector<std::string>& cycle) {
  return "the cycle: " + spelled_out(cycle) + " leads back to the " + abridged(cycle.front(), 60);
}

}  // namespace leakline
