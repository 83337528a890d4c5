#include "report/trace/ledger_file.h"

#include <unordered_map>

#include "interpose/format/v1.h"
#include "report/trace/pulses.h"
#include "report/trace/records.h"

namespace leakline {
namespace {

using format::kLine;
using format::Type;

class Parser {
 public:
  explicit Parser(std::string_view bytes) : bytes_(bytes) {}

  Ledger parse() {
    read_header();
    ledger_.sources.emplace_back();
    ledger_.nodes.emplace_back();
    depths_.push_back(0);
    ledger_.cells.push_back({.ref = kUnseenDescriptors, .kind = Kind::fd});
    // Records are reused, so one may lie before those that it refers to.
    for_each_record(&Parser::read_name_or_frames);
    for_each_record(&Parser::read_counters);
    for_each_record(&Parser::read_fact_of_cell);
    find_room_in_java_heap();
    ledger_.command = split_at_nuls(text_at(header_.command));
    ledger_.live_path = text_at(header_.live_path);
    ledger_.folder = text_at(header_.folder);
    ledger_.oom_counter = text_at(header_.oom_counter);
    if (header_.version == 1 && header_.identity.forked_from != 0) estimate_inherited();
    return std::move(ledger_);
  }

 private:
  void damaged(std::string_view why) {
    if (ledger_.damage.empty()) ledger_.damage = why;
  }
  void damaged_at(Ref ref) { damaged("it is damaged at byte " + std::to_string(ref * kLine)); }

  // Format 1 does not say how much a forked child shares, but its first pulse comes soon.
  void estimate_inherited() {
    for (Pulse& pulse : ledger_.pulses)
      pulse.inherited = std::max(ledger_.pulses.front().anonymous - pulse.copied_on_write, 0.0F);
  }

  void read_header() {
    check_magic_and_version(bytes_, format::kLedgerMagic, "ledger");
    if (bytes_.size() < sizeof(format::Header)) throw Unreadable("it is truncated");
    const format::Header& header = header_ = read_as<format::Header>(bytes_);
    const format::Identity& self = header.identity;
    if (header.identity_check != format::checksum(&self, sizeof self) ||
        self.start_monotonic_ns < 0 || self.start_unix_ns < 0) {
      throw Unreadable("its header is damaged");
    }
    ledger_ = {.identity = {self.id, self.job, self.forked_from, self.boot, self.pid_namespace,
                            self.start_unix_ns, self.start_monotonic_ns, self.pid, self.parent_pid,
                            self.rank},
               .troubles = header.troubles,
               .traits = header.traits,
               .runtimes = header.runtimes,
               .unknown_runtimes = header.unknown_runtimes,
               .exit_status = header.exit_status,
               .last_event = std::min<Tick>(header.last_event, INT32_MAX),
               .teardown = header.teardown,
               .room_tick = static_cast<Tick>(header.limits.tick),
               .sweeps = header.sweeps};
    std::ranges::copy(header.more_room,
                      std::ranges::copy(header.limits.room, ledger_.room.begin()).out);
    ledger_.first_rank = self.rank;
    ledger_.world_size = self.rank >= 0 && self.rank < header.world_size ? header.world_size : 0;
    ledger_.has_own_rank = header.later_rank != 0;
    if (ledger_.has_own_rank) ledger_.identity.rank = std::max(header.later_rank, 0) - 1;
    ledger_.oom_kills_before = header.oom_kills_before;
    std::string_view host(self.host.data(), self.host.size());
    ledger_.host = take_string(host);
    if (header.used < format::kFirstRecord || header.used > header.reserved)
      damaged("its header is damaged");
    if (bytes_.size() < header.reserved * kLine) damaged("it is truncated");
  }

  // Empty unless a whole record of that type is there.
  [[nodiscard]] std::string_view record_at(Ref ref, Type type) const {
    const auto head = read_as<format::Head>(bytes_, ref * kLine);
    const bool whole =
        ref >= format::kFirstRecord && (size_t{ref} + head.lines) * kLine <= bytes_.size();
    return whole && head.type == type ? bytes_.substr(ref * kLine, head.lines * kLine) : "";
  }

  [[nodiscard]] std::string_view text_at(Ref ref) const {
    const std::string_view record = record_at(ref, Type::text);
    if (record.empty()) return record;
    return record.substr(sizeof(format::Text),
                         std::min(read_as<format::Text>(record).length, format::kMaxCommand));
  }

  // `read` returns false for a damaged record, and passes over the types that are not its own.
  void for_each_record(bool (Parser::*read)(Ref, format::Head, std::string_view)) {
    for (Ref ref = format::kFirstRecord; ref < header_.used;) {
      const auto head = read_as<format::Head>(bytes_, ref * kLine);
      const std::string_view record = record_at(ref, head.type);
      if (record.empty() || (header_.version == 1 && head.type > Type::pulses))
        return damaged_at(ref);
      if (!(this->*read)(ref, head, record)) damaged_at(ref);
      ref += head.lines;
    }
  }

  bool read_name_or_frames(Ref ref, format::Head head, std::string_view record) {
    if (!is_immutable(head.type)) return true;
    const auto body = record.substr(sizeof head);
    if (head.check != static_cast<uint16_t>(format::checksum(body.data(), body.size())))
      return false;
    if (head.type == Type::nodes) return find_nodes(ref, record);
    return head.type == Type::text || read_source(ref, head, record);
  }

  bool read_counters(Ref ref, format::Head head, std::string_view record) {
    if (head.type == Type::cell) return read_cell(ref, read_as<format::Cell>(record));
    if (head.type == Type::watch && ref == header_.watch) parse_watch(record, ledger_);
    if (head.type == Type::guide) read_fillers(read_as<format::GuideRecord>(record).guide);
    if (head.type == Type::peaks) parse_peaks(record, ledger_);
    if (head.type == Type::card) read_card(read_as<format::Card>(record));
    if (head.type == Type::runtime_heap) read_runtime_heap(read_as<format::RuntimeHeap>(record));
    if (head.type != Type::pulses) return true;
    auto pulses = parse_pulses(record, header_.version);
    if (!pulses || !ledger_.pulses.empty()) return false;
    ledger_.pulses = std::move(*pulses);
    return true;
  }

  void read_card(const format::Card& card) {
    const auto bytes = [](int64_t stored) { return std::max<int64_t>(plausible(stored), 0); };
    const int64_t room = bytes(card.available) - bytes(std::ranges::max(card.most_held));
    ledger_.cards[card.head.subtype] = {bytes(card.capacity), bytes(card.reserved),
                                        card.available > 0 ? std::max<int64_t>(room, 1) : 0};
  }

  void read_runtime_heap(const format::RuntimeHeap& heap) {
    ledger_.last_full_collection =
        std::max(ledger_.last_full_collection, heap.last_full_collection);
    if (heap.head.subtype == static_cast<uint8_t>(Pool::jvm))
      java_capacity_ = plausible(heap.capacity);
    ledger_.untested_in_runtimes_heap += plausible(heap.untested_bytes);
  }

  void find_room_in_java_heap() {
    int64_t room = java_capacity_;
    for (const Cell& cell : ledger_.cells)
      room = std::max<int64_t>(room - (cell.pool() == Pool::jvm ? cell.amount.bytes : 0), 1);
    if (java_capacity_ > 0) ledger_.room[static_cast<size_t>(Limit::java_heap)] = room;
  }

  void read_fillers(const format::Guide& guide) {
    ledger_.fillers.clear();
    for (const format::GrowthWatch& watch : guide.watches) ledger_.fillers.push_back(watch.filler);
  }

  bool read_fact_of_cell(Ref /*ref*/, format::Head head, std::string_view record) {
    if (head.type == Type::note) return read_note(read_as<format::Note>(record));
    if (head.type == Type::lost_share) return read_lost_share(record);
    if (head.type == Type::pages) return read_pages(read_as<format::Pages>(record));
    if (head.type == Type::cycle_members) return read_cycle(read_as<format::CycleMembers>(record));
    if (head.type != Type::resource) return true;
    std::optional<Resource> resource = parse_resource(record);
    if (!resource) return header_.version > 1;
    if (resource->role == format::Role::file && resource->tick >= latest_file_) {
      latest_file_ = resource->tick;
      ledger_.room[static_cast<size_t>(Limit::temporary_disk)] =
          std::max<int64_t>(plausible(resource->number), 0);
    }
    // A resource that is no longer live tells what its site once held, unless a sweep has since
    // given its cell to another site.
    const auto cell = read_as<format::Cell>(record_at(resource->cell, Type::cell));
    if (resource->has(format::kLive) || header_.sweeps == 0 ||
        head.stack_check == format::stack_check_of(cell.stack))
      ledger_.resources.push_back(std::move(*resource));
    return true;
  }

  // While threads run, a record may have been written after we passed its place.
  [[nodiscard]] bool may_be_overtaken() const {
    return !ledger_.has(format::kExited) || header_.sweeps != 0;
  }

  bool read_source(Ref ref, format::Head head, std::string_view record) {
    Source source;
    if (head.type == Type::module) {
      const auto module = read_as<format::Module>(record);
      if (module.build_id_length > module.build_id.size()) return false;
      source.build_id.assign(module.build_id.begin(),
                             module.build_id.begin() + module.build_id_length);
      source.file_size = module.file_size;
      source.modified_ns = module.modified_ns;
      record.remove_prefix(sizeof module);
    } else {
      if (head.subtype >= kLanguageCount && header_.version > 1) {
        source_at_[ref] = 0;
        return true;
      }
      if (head.subtype == 0 || head.subtype >= kLanguageCount) return false;
      source.language = static_cast<Language>(head.subtype);
      record.remove_prefix(sizeof(format::Function));
      source.function = take_string(record).substr(0, format::kMaxName);
    }
    source.path = take_string(record).substr(0, format::kMaxName);
    source_at_[ref] = ledger_.sources.size();
    ledger_.sources.push_back(std::move(source));
    return true;
  }

  bool find_nodes(Ref ref, std::string_view record) {
    const uint64_t count = read_as<format::Nodes>(record).count;
    if (count >= record.size() / sizeof(format::Node)) return false;
    const size_t first = ref * kLine / sizeof(format::Node) + 1;
    node_at_.resize(first, kNoNode);
    node_at_.resize(first + count, kUnread);
    return true;
  }

  // Adds the stack's nodes that are new to the ledger, callers first. Returns its innermost.
  std::optional<uint32_t> read_stack(format::NodeId id) {
    const auto stored = [&](format::NodeId at) {
      return read_as<format::Node>(bytes_, at * sizeof(format::Node));
    };
    unread_.clear();
    for (; id < node_at_.size() && node_at_[id] == kUnread; id = stored(id).caller) {
      node_at_[id] = kNoNode;  // which also ends a loop
      unread_.push_back(id);
    }
    if (id >= node_at_.size() || node_at_[id] == kNoNode) return std::nullopt;
    uint32_t caller = node_at_[id];
    for (; !unread_.empty(); unread_.pop_back()) {
      const format::Node node = stored(unread_.back());
      const auto source = source_at_.find(node.source);
      if (source == source_at_.end() || depths_[caller] >= format::kMaxFrames) return std::nullopt;
      ledger_.nodes.push_back({caller, source->second, node.place});
      depths_.push_back(depths_[caller] + 1);
      caller = node_at_[unread_.back()] = ledger_.nodes.size() - 1;
    }
    return caller;
  }

  bool read_cell(Ref ref, const format::Cell& stored) {
    const Amount amount = stored.local + stored.shared;
    if (!is_plausible(amount)) return false;
    if (stored.head.subtype >= kKindCount) {
      if (!amount.empty()) damaged("it has a kind of resource that this leakline does not know");
      return true;
    }
    const auto stack = read_stack(stored.stack);
    Cell cell{.ref = ref,
              .kind = static_cast<Kind>(stored.head.subtype),
              .flags = stored.head.flags,
              .stack = stack.value_or(0),
              .amount = {plausible(amount.count), plausible(amount.bytes)},
              .sampling_interval = int64_t{1} << std::min<int>(stored.interval_log2, 30)};
    const std::vector<FloorChange> history = history_of(stored);
    cell.floor = changes_of_floor(history);
    if (ledger_.has(format::kShortIntervals)) {
      for (const FloorChange& change : history)
        cell.progress.push_back({change.tick, change.acquired});
    }
    cell.at_peak = {plausible(stored.at_peak.count), plausible(stored.at_peak.bytes)};
    cell.at_refusal = {plausible(stored.at_refusal.count), plausible(stored.at_refusal.bytes)};
    cell.at_teardown = {plausible(stored.at_teardown.count), plausible(stored.at_teardown.bytes)};
    cell.during =
        read_stack(read_as<format::Cell>(record_at(stored.during, Type::cell)).stack).value_or(0);
    cell.acquired = plausible(static_cast<float>(stored.acquired));
    if (cell.has(format::kUncounted)) {
      cell.uncounted = std::exchange(cell.floor, {});
      cell.amount = cell.at_peak = cell.at_refusal = cell.at_teardown = {};
    }
    ledger_.cells.push_back(std::move(cell));
    return stack || may_be_overtaken();
  }

  static std::vector<FloorChange> changes_of_floor(const std::vector<FloorChange>& history) {
    std::vector<FloorChange> changes;
    for (const FloorChange& change : history) {
      const FloorChange last = changes.empty() ? FloorChange{} : changes.back();
      if (change.count != last.count || change.bytes != last.bytes) changes.push_back(change);
    }
    return changes;
  }

  [[nodiscard]] std::vector<FloorChange> history_of(const format::Cell& stored) const {
    std::vector<FloorChange> changes;
    const auto add_change = [&](format::FloorChange written) {
      const FloorChange change = {written.tick, plausible(written.count), plausible(written.bytes),
                                  plausible(written.acquired)};
      // A kill in the middle of a merge leaves old changes after the new ones.
      if (!changes.empty() && change.tick < changes.back().tick) return;
      if (!changes.empty() && change.tick == changes.back().tick) changes.pop_back();
      changes.push_back(change);
    };
    constexpr size_t kMostSteps = 256;
    const std::string_view record = record_at(stored.history, Type::history);
    const auto history = read_as<format::History>(record);
    const size_t step_bytes = history.step_bytes == 0 ? format::v1::kStepBytes : history.step_bytes;
    for (size_t i = 0; i < std::min<size_t>(history.count, kMostSteps); ++i) {
      add_change(read_as<format::FloorChange>(
          record.substr(std::min(sizeof history + i * step_bytes, record.size()), step_bytes)));
    }
    const Tick last = stored.interval_end - 1;
    add_change({last & ~(ledger_.interval_width(last) - 1), stored.floor_count, stored.floor_bytes,
                stored.acquired_before});
    const Amount amount = stored.local + stored.shared;
    add_change({stored.interval_end, static_cast<float>(amount.count),
                static_cast<float>(amount.bytes), static_cast<float>(stored.acquired)});
    return changes;
  }

  bool read_pages(const format::Pages& pages) {
    Cell* cell = ledger_.cell(pages.stack);
    if (cell != nullptr) cell->pages = changes_of_floor(history_of(pages));
    return cell != nullptr || may_be_overtaken();
  }

  bool read_cycle(const format::CycleMembers& members) {
    Cell* cell = ledger_.cell(members.cell);
    if (cell == nullptr) return may_be_overtaken();
    std::vector<std::string>& files = cell->cycles.emplace_back();
    for (const Ref function : members.functions) {
      const auto source = source_at_.find(function);
      if (function != 0 && source != source_at_.end())
        files.push_back(ledger_.sources[source->second].path);
    }
    return true;
  }

  // Racing threads can give a cell two notes.
  bool read_note(const format::Note& note) {
    Cell* cell = ledger_.cell(note.cell);
    if (cell == nullptr) return may_be_overtaken();
    if (cell->has(format::kUncounted)) return true;
    if (note.cause != 0) cell->cause = note.cause;
    cell->lost = {plausible(cell->lost.count + note.lost_count),
                  plausible(cell->lost.bytes + plausible(note.lost_bytes))};
    if (note.collections <= cell->collections) return true;
    cell->collections = note.collections;
    cell->collected_bytes = plausible(note.collected_bytes);
    cell->released_bytes = plausible(note.released_bytes);
    cell->holds_classes |= (note.head.flags & format::Note::kHoldsClasses) != 0;
    cell->largest_pile = static_cast<int64_t>(plausible(note.largest_pile));
    return true;
  }

  bool read_lost_share(std::string_view record) {
    const auto stored = read_as<format::LostShare>(record);
    Cell* cell = ledger_.cell(stored.cell);
    if (cell == nullptr || stored.holder_count > (record.size() - sizeof stored) / sizeof(Ref))
      return false;
    if (cell->has(format::kUncounted)) return true;
    LostShare share{{plausible(stored.count), plausible(stored.bytes)}, {}};
    for (size_t i = 0; i < stored.holder_count; ++i)
      share.holders.push_back(read_as<Ref>(record, sizeof stored + i * sizeof(Ref)));
    cell->lost_shares.push_back(std::move(share));
    return true;
  }

  static constexpr uint32_t kNoNode = UINT32_MAX;
  static constexpr uint32_t kUnread = UINT32_MAX - 1;

  std::string_view bytes_;
  format::Header header_{};
  Ledger ledger_;
  std::unordered_map<Ref, uint32_t> source_at_ = {{0, 0}};
  std::vector<uint32_t> node_at_ = {0};  // by NodeId, an index into the ledger's nodes
  std::vector<format::NodeId> unread_;
  Tick latest_file_ = 0;
  int64_t java_capacity_ = 0;
  std::vector<uint16_t> depths_;
};

}  // namespace

const Cell* Ledger::cell(Ref ref) const {
  const auto found = std::ranges::lower_bound(cells, ref, {}, &Cell::ref);
  return found != cells.end() && found->ref == ref ? &*found : nullptr;
}

Ledger parse_ledger(std::string_view bytes) { return Parser(bytes).parse(); }

// A sweep while we read could pair a cell with the frames that were there before.
Ledger read_ledger_file(const fs::path& path) {
  Ledger ledger = parse_ledger(read_regular_file(path));
  for (int again = 0; again < 3 && !ledger.has(format::kExited) &&
                      ledger.sweeps != read_ledger_header(path).sweeps;
       ++again)
    ledger = parse_ledger(read_regular_file(path));
  return ledger;
}

Ledger read_ledger_header(const fs::path& path) {
  return parse_ledger(read_regular_file(path, sizeof(format::Header) + 3 * format::kMaxName));
}

}  // namespace leakline
