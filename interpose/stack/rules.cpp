#include "interpose/stack/rules.h"

#include <bit>

#include "interpose/loader/module_map.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

constinit LossyCache<14> rules;
constinit std::atomic<uint64_t> unloads = 0;
constinit std::atomic<bool> stop_at_generated = false;

[[gnu::noinline]] Rule learn_rule(uintptr_t pc) {
  Rule rule = kFramePointerRule;
  // Generated code comes and goes unannounced, so its rule is not cached.
  if (!loader::object_at(pc - 1)) {
    rule.generated = true;
    if (stop_at_generated.load(kRelaxed)) rule.kind = Rule::unknown;
    return rule;
  }
  sys::on_side_stack([&] {
    const Rule derived = derive_rule(pc);
    if (derived.kind == Rule::unknown) return;
    rule = derived;
    rules.insert(pc, std::bit_cast<uint64_t>(rule));
  });
  return rule;
}

}  // namespace

Rule rule_for(uintptr_t pc) {
  const auto cached = std::bit_cast<Rule>(rules.find(pc));
  if (cached.kind != Rule::unknown) [[likely]]
    return cached;
  return learn_rule(pc);
}

void stop_walks_at_generated_code() { stop_at_generated.store(true, kRelaxed); }

void forget_unloaded(Span object) {
  // Its dependencies may have gone with it.
  rules.erase_if([&](uintptr_t pc) { return object.contains(pc) || !loader::object_at(pc - 1); });
  unloads.fetch_add(1, kRelaxed);
}

uint64_t unload_count() { return unloads.load(kRelaxed); }

}  // namespace leakline::stack
