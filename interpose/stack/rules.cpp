#include "interpose/stack/rules.h"

#include <algorithm>
#include <bit>

#include "interpose/loader/module_map.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

constinit LossyCache<14> rules;
constinit std::atomic<uint64_t> unloads = 0;
constinit std::atomic<bool> stop_at_generated = false;

// A small cache in front of `rules`, which spreads a program's hot rules over too many cache lines
// and pages. It holds the usual rules in one word each. From its highest bit, a word is:
//
//     | pc, less the bits that the word's index gives: 35 | offset: 19 | -fp_offset: 8 | kind: 2 |
class RecentRules {
 public:
  [[nodiscard]] Rule find(uintptr_t pc) const {
    const uint64_t word = words_[index_of(pc)].load(kRelaxed);
    if (word >> kPcShift != pc >> kIndexBits) return {};
    return {static_cast<int32_t>(word >> kOffsetShift & kLargestOffset),
            static_cast<int16_t>(-(word >> kFpDepthShift & kLargestFpDepth)),
            static_cast<Rule::Kind>(word & kKindMask)};
  }

  void insert(uintptr_t pc, Rule rule) {
    const auto offset = static_cast<uint32_t>(rule.offset);
    const auto fp_depth = static_cast<uint32_t>(-rule.fp_offset);
    if (rule.kind > Rule::outermost || offset > kLargestOffset || fp_depth > kLargestFpDepth ||
        pc >> arch::kAddressBits != 0)
      return;
    words_[index_of(pc)].store(pc >> kIndexBits << kPcShift | offset << kOffsetShift |
                                   fp_depth << kFpDepthShift | rule.kind,
                               kRelaxed);
  }

  void clear() {
    for (auto& word : words_) word.store(0, kRelaxed);
  }

 private:
  static constexpr int kIndexBits = 13;
  static constexpr int kFpDepthShift = 2;
  static constexpr int kOffsetShift = 10;
  static constexpr int kPcShift = 29;
  static constexpr uint32_t kKindMask = (1U << kFpDepthShift) - 1;
  static constexpr uint32_t kLargestFpDepth = (1U << (kOffsetShift - kFpDepthShift)) - 1;
  static constexpr uint32_t kLargestOffset = (1U << (kPcShift - kOffsetShift)) - 1;

  static size_t index_of(uintptr_t pc) { return (pc ^ pc >> kIndexBits) % (1U << kIndexBits); }

  std::array<std::atomic<uint64_t>, size_t{1} << kIndexBits> words_{};
};
constinit RecentRules recent_rules;

[[gnu::noinline]] Rule learn_rule(uintptr_t pc, RecentRows& recent) {
  Rule rule = kFramePointerRule;
  // Generated code comes and goes unannounced, so its rule is not cached.
  if (!loader::object_at(pc - 1)) {
    rule.generated = true;
    if (stop_at_generated.load(kRelaxed)) rule.kind = Rule::unknown;
    return rule;
  }
  sys::on_side_stack([&] {
    const Row row = derive_row(pc);
    if (row.rule.kind == Rule::unknown) return;
    rule = row.rule;
    recent.rows[recent.count++ % recent.rows.size()] = row;
    rules.insert(pc, std::bit_cast<uint64_t>(rule));
    recent_rules.insert(pc, rule);
  });
  return rule;
}

[[gnu::noinline]] Rule look_up_rule(uintptr_t pc, RecentRows& recent) {
  const auto* row = std::ranges::find_if(recent.rows, [&](const Row& candidate) {
    return uses(Accelerator::recent_rows) && candidate.returns.contains(pc);
  });
  const Rule rule = row != recent.rows.end() ? row->rule : std::bit_cast<Rule>(rules.find(pc));
  if (rule.kind == Rule::unknown) return learn_rule(pc, recent);
  if (uses(Accelerator::recent_rules)) recent_rules.insert(pc, rule);
  return rule;
}

}  // namespace

Rule rule_for(uintptr_t pc, RecentRows& recent_rows) {
  const Rule recent = uses(Accelerator::recent_rules) ? recent_rules.find(pc) : Rule{};
  if (recent.kind != Rule::unknown) [[likely]]
    return recent;
  // By its parts, or the compiler would also pack the usual rule into one register.
  const auto [offset, fp_offset, kind, generated] = look_up_rule(pc, recent_rows);
  return {offset, fp_offset, kind, generated};
}

void stop_walks_at_generated_code() { stop_at_generated.store(true, kRelaxed); }

void forget_unloaded(Span object) {
  // Its dependencies may have gone with it.
  rules.erase_if([&](uintptr_t pc) { return object.contains(pc) || !loader::object_at(pc - 1); });
  recent_rules.clear();
  unloads.fetch_add(1, kRelaxed);
}

uint64_t unload_count() { return unloads.load(kRelaxed); }

}  // namespace leakline::stack
