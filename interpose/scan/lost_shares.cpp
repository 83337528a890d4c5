#include "interpose/scan/lost_shares.h"

#include "interpose/ledger/file.h"

namespace leakline {
namespace {

using format::Ref;

constexpr size_t kMostSets = 1 << 16;
constexpr size_t kMostHolders = 248;
constexpr size_t kMostShares = 1 << 14;
constexpr size_t kMostBytesScanned = size_t{1} << 28;

// A set of cells, as an earlier set and one more cell. Set 0 is empty.
struct HolderSet {
  uint32_t rest;
  Ref holder;
  uint32_t size;
  uint32_t extended;  // the last set that was made from this one
};

class HolderSets {
 public:
  HolderSets() { sets_.push({}); }
  [[nodiscard]] bool ok() const { return sets_.ok(); }

  // All the calls for one holder come in a row. Returns `set` itself if there is no room.
  uint32_t with(uint32_t set, Ref holder) {
    const auto all = sets_.items();
    if (all[all[set].extended].holder == holder) return all[set].extended;
    if (all.size() == kMostSets || all[set].size == kMostHolders) return set;
    sets_.push({set, holder, all[set].size + 1, 0});
    return all[set].extended = all.size();
  }

  void store(Ref cell, uint32_t set, Amount amount) const {
    const auto all = sets_.items();
    const Ref ref = ledger::claim(sizeof(format::LostShare) + all[set].size * sizeof(Ref));
    if (ref == 0) return;
    auto& share = ledger::at<format::LostShare>(ref);
    share.cell = cell;
    share.count = amount.count;
    share.bytes = amount.bytes;
    for (; set != 0; set = all[set].rest)
      format::tail_of<Ref>(&share)[share.holder_count++] = all[set].holder;
    ledger::commit(ref, format::Type::lost_share);
  }

 private:
  Scratch<HolderSet> sets_{kMostSets};
};

size_t size_of(const Candidate& block) { return block.span.end - block.span.begin; }

// Sorts the blocks by `key`, and calls visit(run) for each run with one key while that returns
// true.
template <class Key, class Visit>
void for_each_run(std::span<Candidate*> blocks, Key key, Visit visit) {
  std::ranges::sort(blocks, {}, key);
  while (!blocks.empty()) {
    const auto end = std::ranges::upper_bound(blocks, key(blocks.front()), {}, key);
    if (!visit(std::span(blocks.begin(), end))) return;
    blocks = {end, blocks.end()};
  }
}

}  // namespace

void note_lost_shares(const Candidates& candidates, Marker& marker) {
  const auto count =
      static_cast<size_t>(std::ranges::count(candidates.all(), false, &Candidate::reached));
  if (count < 2) return;
  Scratch<Candidate*> lost(count);
  Scratch<Candidate*> marked(count);
  HolderSets sets;
  if (!lost.ok() || !marked.ok() || !sets.ok()) return;
  for (Candidate& block : candidates.all()) {
    if (!block.reached) lost.push(&block);
  }

  size_t scanned = 0;
  for_each_run(
      lost.items(), [](const Candidate* block) { return block->cell; },
      [&](auto holders) {
        const Ref holder = holders.front()->cell;
        for (const Candidate* block : holders) marker.reach(block->span.begin);
        marker.follow([&](Candidate& block) {
          marked.push(&block);
          scanned += size_of(block) + 64;
          if (block.cell != holder) block.holders = sets.with(block.holders, holder);
        });
        while (!marked.items().empty()) marked.pop()->reached = false;
        return scanned < kMostBytesScanned;
      });

  size_t shares = 0;
  for_each_run(
      lost.items(), [](const Candidate* block) { return std::pair(block->cell, block->holders); },
      [&](auto alike) {
        if (alike.front()->holders == 0) return true;
        Amount amount;
        for (const Candidate* block : alike) amount += {1, static_cast<int64_t>(size_of(*block))};
        sets.store(alike.front()->cell, alike.front()->holders, amount);
        return ++shares < kMostShares;
      });
}

}  // namespace leakline
