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
  return (root.find(" at ") == std::string::npos ? "in " : "local to ") + abridged(root, 120);
}

}  // namespace

std::string name_of_holder(const Keeper& keeper) {
  return keeper.path.size() == 1 ? "globals()" : spelled_out(std::span(keeper.path).subspan(1));
}

std::string describe_holder(const Keeper& keeper) {
  std::string type = abridged(keeper.type.substr(keeper.type.rfind('.') + 1), 60);
  if (!type.empty())
    type.insert(
        0, std::string_view("AEIOaeio").find(type[0]) == std::string_view::npos ? "a " : "an ");
  // The length is that of the moment of the look.
  if (keeper.length) type += " of " + format_count(*keeper.length);
  if (keeper.bound) type += " that stops at " + format_count(*keeper.bound);
  if (keeper.copies > 1) type += " and " + format_count(keeper.copies - 1) + " more like it";
  return joined({name_of_holder(keeper), type, describe_root(keeper.path.front())}, ", ");
}

std::string describe_keeper(const Keeper& keeper) {
  std::string text = (keeper.certain ? "kept by " : "probably kept by ") + describe_holder(keeper);
  for (const Keeper& other : keeper.others) text += "; and by " + describe_holder(other);
  return text;
}

std::string_view filled_at(const Keeper& keeper) {
  return keeper.is_growth_observed ? "filled at " : "probably filled at ";
}

std::string_view advice_for(Hint hint) {
  constexpr auto kAdvice = std::to_array<std::string_view>(
      {"Each Tensor keeps its autograd graph. Store loss.item() or loss.detach().",
       "Each item is a view, which keeps the whole array that it was cut from. Store a .copy().",
       "A tensor from a worker process keeps its shared memory and a descriptor. Store a .clone().",
       "Hooks pile up on the module. Register once, or call remove() on the handle.",
       "pyplot keeps every figure until plt.close(figure).",
       "Each exception keeps the variables of every frame in its traceback. Store str(error).",
       "The method's cache has self in its keys, and keeps every instance. Use cached_property, or "
       "a cache in the instance.",
       "JAX compiles again and again. Pad inputs to a few shapes, and call jit once, outside the "
       "loop.",
       "atexit keeps each callback, and what it is bound to, until the exit. Call "
       "atexit.unregister when the work is done."});
  static_assert(kAdvice.size() == kHintNames.size());
  return kAdvice[static_cast<size_t>(hint)];
}

std::vector<std::string> notes_from_looks(const Finding& finding) {
  std::vector<std::string> notes;
  if (!finding.cycle.empty())
    notes.push_back("the cycle: " + spelled_out(finding.cycle) + " leads back to the " +
                    abridged(finding.cycle.front(), 60));
  if (finding.is_unreferenced)
    notes.emplace_back(
        "nothing seems to point to these blocks: look for a missing Py_DECREF or free in native "
        "code");
  if (finding.keeper && finding.when_full.bytes > 0)
    notes.push_back("it will hold about " + format_bytes(finding.when_full.bytes) + " when full" +
                    (finding.keeper->certain ? ", which does not fit" : ""));
  if (finding.hint) notes.emplace_back(advice_for(*finding.hint));
  return notes;
}

}  // namespace leakline
