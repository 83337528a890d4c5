// The well-known traps: how each shows, and how to get out of it.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "report/knowledge/frames.h"

namespace leakline {

enum class Hint : uint8_t {
  autograd_graph,
  view_pins_base,
  dataloader_batches,
  forward_hook,
  open_figure,
  traceback,
  cache_keyed_on_self,
  jax_recompiles,
  exit_callback,
};

// A hint whose row has none of the last three fields is recognised by the shape of the objects, in
// keepers/hints.cpp.
struct HintRow {
  std::string_view name;
  std::string_view advice;
  std::array<std::string_view, 2> holders{};  // the names that the growing container may have
  std::string_view owner{};                   // the type that has such a container; empty for any
  Sign sign = Sign::none;                     // of a frame on the acquiring stack
};

// By Hint.
inline constexpr auto kHints = std::to_array<HintRow>({
    {"autograd-graph", "Each Tensor keeps its autograd graph. Store loss.item() or loss.detach()."},
    {"view-pins-base",
     "Each item is a view, which keeps the whole array that it was cut from. Store a .copy()."},
    {.name = "dataloader-batches",
     .advice = "A tensor from a worker process keeps its shared memory and a descriptor. Store a "
               ".clone().",
     .sign = Sign::receives_batch},
    {"forward-hook",
     "Hooks pile up on the module. Register once, or call remove() on the handle.",
     {"_forward_hooks", "_forward_pre_hooks"}},
    {"open-figure", "pyplot keeps every figure until plt.close(figure).", {"figs"}, "class Gcf"},
    {"traceback",
     "Each exception keeps the variables of every frame in its traceback. Store str(error)."},
    {"cache-keyed-on-self",
     "The method's cache has self in its keys, and keeps every instance. Use cached_property, or a "
     "cache in the instance."},
    {.name = "jax-recompiles",
     .advice = "JAX compiles again and again. Pad inputs to a few shapes, and call jit once, "
               "outside the loop.",
     .sign = Sign::compiles_for_jax},
    {"exit-callback",
     "atexit keeps each callback, and what it is bound to, until the exit. Call atexit.unregister "
     "when the work is done.",
     {"(atexit's callbacks)"}},
});

// Most traps are a misuse of some library. These three are mistakes of whoever stores the items,
// which may be a library too.
constexpr bool is_misuse(Hint hint) {
  return hint != Hint::traceback && hint != Hint::view_pins_base &&
         hint != Hint::cache_keyed_on_self;
}

constexpr std::string_view name_of(Hint hint) { return kHints[static_cast<size_t>(hint)].name; }
constexpr std::string_view advice_for(Hint hint) {
  return kHints[static_cast<size_t>(hint)].advice;
}

// The first whose row passes the test.
template <class Test>
constexpr std::optional<Hint> find_hint(Test test) {
  const auto* row = std::ranges::find_if(kHints, test);
  return row == kHints.end() ? std::nullopt
                             : std::optional(static_cast<Hint>(row - kHints.begin()));
}

}  // namespace leakline
