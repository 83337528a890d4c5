#include "interpose/lifecycle/folding.h"

#include "interpose/ledger/history.h"
#include "interpose/ledger/resources.h"
#include "interpose/ledger/roster.h"
#include "interpose/lifecycle/tools.h"
#include "interpose/record/event.h"

namespace leakline {
namespace {

using format::Role;
using format::Type;

// These are a quarter of what the report's default thresholds take for a finding.
constexpr float kLeastRiseToKeepLedger = 256 << 10;
constexpr float kNotableCount = 4;
// A rise of this many bytes keeps the ledger, however briefly the process ran.
constexpr float kManyBytes = 4 << 20;
constexpr auto kShortestTrend = static_cast<format::Tick>(0.9 / format::kTickSeconds);
constexpr int64_t kFewestLostThatCount = 16;
// A run of the user's own native program that ends holding anything keeps its ledger, so that the
// report has its stacks. After this many runs of one command, further runs are folded.
constexpr uint32_t kMostListedForOwnCode = 1024;

// What the ledger says that a finding or a verdict could rest on.
class Survey {
 public:
  Survey() {
    ledger::for_each_record([this](Ref ref, format::Head head) {
      if (head.type == Type::cell) add(ledger::at<ledger::Cell>(ref));
      if (head.type == Type::pages)
        risen_bytes_ += std::max(rise_of(ledger::at<format::Pages>(ref)).bytes, 0.0F);
      if (head.type == Type::note) add(ledger::at<format::Note>(ref));
      if (head.type == Type::module) add(ledger::at<format::Module>(ref));
      if (head.type == Type::resource && (head.flags & format::kLive) != 0)
        add(ledger::resource(ref));
    });
  }

  [[nodiscard]] bool is_of_note() const {
    const format::Header& header = ledger::header();
    const bool has_trend = end_ >= kShortestTrend;
    // In the user's native code one lost block is a finding. Elsewhere it takes many.
    const bool loss_counts = is_users_native_program() ? lost_ > 0
                                                       : lost_ >= kFewestLostThatCount &&
                                                             (header.runtimes != 0 || has_trend);
    const bool has_grown =
        risen_bytes_ >= kManyBytes ||
        (has_trend && (risen_bytes_ >= kLeastRiseToKeepLedger || risen_count_ >= kNotableCount));
    return header.troubles != 0 || header.in_snapshot != 0 || is_needed_ ||
           ((loss_counts || has_grown) && !tools::is_one());
  }

  // A ledger names a module only once one of its stacks goes through it.
  [[nodiscard]] bool is_users_native_program() const {
    return has_own_code_ && ledger::header().runtimes == 0;
  }

 private:
  [[nodiscard]] format::FloorChange rise_of(const ledger::Cell& cell) const {
    const format::FloorChange early = ledger::floor_at(cell, end_ * 2 / 5);
    const format::FloorChange late =
        ledger::floor_at(cell, std::max(format::interval_start(end_), 1U) - 1);
    return {.count = late.count - early.count, .bytes = late.bytes - early.bytes};
  }
  void add(const ledger::Cell& cell) {
    // Whoever holds a segment refers to its maker's cell.
    if ((cell.head.flags & format::kCreates) != 0) is_needed_ = true;
    const format::FloorChange rise = rise_of(cell);
    if ((cell.head.flags & format::kReserved) == 0) risen_bytes_ += std::max(rise.bytes, 0.0F);
    if (!has_only_bytes(ledger::kind_of(cell))) risen_count_ += std::max(rise.count, 0.0F);
  }
  void add(const format::Note& note) {
    lost_ += note.lost_count;
    if (note.collections >= 2 && note.largest_pile >= kLeastRiseToKeepLedger) is_needed_ = true;
  }
  void add(const format::Module& module) {
    has_own_code_ = has_own_code_ || tools::is_own_binary(format::tail_of<char>(&module));
  }
  // The report learns of other processes and of removed names from these.
  void add(const format::Resource& resource) {
    const auto role = static_cast<Role>(resource.head.subtype);
    if (role == Role::launch || role == Role::child || role == Role::unlinked ||
        role == Role::death)
      is_needed_ = true;
  }

  format::Tick end_ =
      ledger::header().teardown == 0 || ledger::now() - ledger::header().teardown >= kShortestTrend
          ? ledger::now()
          : ledger::header().teardown;
  bool is_needed_ = false;
  bool has_own_code_ = false;
  int64_t lost_ = 0;
  float risen_bytes_ = 0;
  float risen_count_ = 0;
};

// False if the process holds clearly more than any process with its command that kept its ledger.
// It then keeps its ledger too, and its totals become the threshold for the next.
bool is_like_a_listed_one(format::Tally& tally, const Totals& totals) {
  bool is_like = true;
  for (const Kind kind : kKinds) {
    const Amount held = totals[index_of(kind)];
    const Amount most = arch::load_whole(tally.most_listed[index_of(kind)]);
    if (held.bytes <= most.bytes + most.bytes / 4 + (64 << 10) &&
        (has_only_bytes(kind) || held.count <= most.count))
      continue;
    tally.most_listed[index_of(kind)] = {std::max(held.count, most.count),
                                         std::max(held.bytes, most.bytes)};
    is_like = false;
  }
  return is_like;
}

// Null if the process has to be listed.
format::Tally* tally_to_join(int exit_status) {
  const Ref text = ledger::header().command;
  if (!roster::may_be_folded() || text == 0) return nullptr;
  const Survey survey;
  if (survey.is_of_note()) return nullptr;
  const auto& command = ledger::at<format::Text>(text);
  format::Tally* tally =
      roster::tally_for({format::tail_of<char>(&command), command.length}, exit_status);
  const Totals totals = process_totals();
  if (tally == nullptr || !is_like_a_listed_one(*tally, totals)) return nullptr;
  auto listed = atomically(tally->listed_for_own_code);
  if (!survey.is_users_native_program() || totals == Totals{} ||
      listed.load(kRelaxed) >= kMostListedForOwnCode)
    return tally;
  listed.fetch_add(1, kRelaxed);
  return nullptr;
}

}  // namespace

bool fold_at_exit(int exit_status) {
  format::Tally* tally = tally_to_join(exit_status);
  if (tally == nullptr) return false;
  ledger::remove_files_of(ledger::header().identity.id);
  const Totals totals = process_totals();
  for (const Kind kind : kKinds) {
    // A folded process made no segment, so any shared memory that it held belongs to another
    // process.
    if (kind != Kind::shm)
      arch::add_atomically(tally->held[index_of(kind)], totals[index_of(kind)]);
  }
  atomically(tally->count).fetch_add(1, kRelease);
  return true;
}

bool may_fold_at_exec() { return tally_to_join(0) != nullptr; }

}  // namespace leakline
