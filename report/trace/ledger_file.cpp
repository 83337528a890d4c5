#include "report/trace/ledger_file.h"

#include <cmath>
#include <unordered_map>

namespace leakline {
namespace {

using format::kLine;
using format::Type;

// Short input reads as zeros.
template <class T>
T read_as(std::string_view bytes, size_t offset = 0) {
  T value{};
  if (offset < bytes.size())
    std::memcpy(static_cast<void*>(&value), bytes.data() + offset,
                std::min(sizeof value, bytes.size() - offset));
  return value;
}

std::string_view take_string(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  return text;
}

constexpr int64_t kLargestAmount = int64_t{1} << 52;

float plausible(float value) {
  return std::isfinite(value) ? std::clamp(value, 0.0F, float{kLargestAmount}) : 0;
}
int64_t plausible(int64_t value) { return std::clamp<int64_t>(value, 0, kLargestAmount); }

class Parser {
 public:
  explicit Parser(std::string_view bytes) : bytes_(bytes) {}

  Ledger parse() {
    read_header();
    ledger_.sources.emplace_back();
    ledger_.nodes.emplace_back();
    depths_.push_back(0);
    ledger_.cells.push_back({.ref = kUnseenDescriptors, .kind = Kind::fd});
    read_records();
    for (std::string_view rest = text_at(ledger_.header.command); !rest.empty();) {
      ledger_.command.emplace_back(take_string(rest));
    }
    ledger_.live_path = text_at(ledger_.header.live_path);
    ledger_.folder = text_at(ledger_.header.folder);
    return std::move(ledger_);
  }

 private:
  void damaged(std::string_view why) {
    if (ledger_.damage.empty()) ledger_.damage = why;
  }
  void damaged_at(Ref ref) { damaged("it is damaged at byte " + std::to_string(ref * kLine)); }

  void read_header() {
    check_magic_and_version(bytes_, format::kLedgerMagic, "ledger");
    if (bytes_.size() < sizeof(format::Header)) throw Unreadable("it is truncated");
    format::Header& header = ledger_.header = read_as<format::Header>(bytes_);
    const format::Identity& self = header.identity;
    if (header.identity_check != format::checksum(&self, sizeof self) ||
        self.start_monotonic_ns < 0 || self.start_unix_ns < 0) {
      throw Unreadable("its header is damaged");
    }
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

  void read_records() {
    Ref ref = format::kFirstRecord;
    while (ref < ledger_.header.used) {
      const auto head = read_as<format::Head>(bytes_, ref * kLine);
      const std::string_view record = record_at(ref, head.type);
      if (record.empty() || head.type > Type::lost_share) return damaged_at(ref);
      const auto body = record.substr(sizeof head);
      const bool intact =
          !is_immutable(head.type) ||
          head.check == static_cast<uint16_t>(format::checksum(body.data(), body.size()));
      if (!intact || !read_record(ref, head, record)) damaged_at(ref);
      ref += head.lines;
    }
    // A running process may be adding records, but nothing else belongs in the unused end.
    const auto next = read_as<format::Head>(bytes_, ref * kLine);
    if (next.type > Type::lost_share) damaged_at(ref);
  }

  bool read_record(Ref ref, format::Head head, std::string_view record) {
    switch (head.type) {
      case Type::module:
      case Type::function:
        return read_source(ref, head, record);
      case Type::nodes:
        return read_nodes(ref, record);
      case Type::cell:
        return read_cell(ref, read_as<format::Cell>(record));
      case Type::note:
        return read_note(read_as<format::Note>(record));
      case Type::resource:
        ledger_.resources.push_back(parse_resource(record));
        return ledger_.resources.back().role() <= format::Role::child;
      case Type::pulses:
        return read_pulses(record);
      case Type::lost_share:
        return read_lost_share(record);
      default:
        return true;
    }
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

  [[nodiscard]] std::optional<uint32_t> node_at(format::NodeId id) const {
    if (id == 0) return 0;
    return id < node_at_.size() && node_at_[id] != 0 ? std::optional(node_at_[id]) : std::nullopt;
  }

  // What a record refers to always comes before it.
  bool read_nodes(Ref ref, std::string_view record) {
    const uint64_t count = read_as<format::Nodes>(record).count;
    if (count >= record.size() / sizeof(format::Node)) return false;
    const size_t first = ref * kLine / sizeof(format::Node) + 1;
    node_at_.resize(first + count);
    for (size_t i = 0; i < count; ++i) {
      const auto node = read_as<format::Node>(record, (i + 1) * sizeof(format::Node));
      const auto caller = node_at(node.caller);
      const auto source = source_at_.find(node.source);
      // Its writer may have been overtaken by our reading.
      if (!caller || source == source_at_.end()) return true;
      if (depths_[*caller] >= format::kMaxFrames) return false;
      node_at_[first + i] = ledger_.nodes.size();
      ledger_.nodes.push_back({*caller, source->second, node.place});
      depths_.push_back(depths_[*caller] + 1);
    }
    return true;
  }

  bool read_cell(Ref ref, const format::Cell& stored) {
    const Amount amount = stored.local + stored.shared;
    if (stored.head.subtype >= kKindCount || stored.head.lines != 1 || !is_plausible(amount))
      return false;
    const auto stack = node_at(stored.stack);
    Cell cell{.ref = ref,
              .kind = static_cast<Kind>(stored.head.subtype),
              .flags = stored.head.flags,
              .stack = stack.value_or(0),
              .amount = {plausible(amount.count), plausible(amount.bytes)},
              .sampling_interval = int64_t{1} << std::min<int>(stored.interval_log2, 30)};
    const auto add_step = [&](format::Step step) {
      step = {step.tick, plausible(step.count), plausible(step.bytes)};
      // A kill in the middle of a merge leaves old steps after the new ones.
      if (!cell.steps.empty() && step.tick <= cell.steps.back().tick) return;
      const format::Step last = cell.steps.empty() ? format::Step{} : cell.steps.back();
      if (step.count != last.count || step.bytes != last.bytes) cell.steps.push_back(step);
    };
    constexpr size_t kMostSteps = 256;
    const std::string_view history = record_at(stored.history, Type::history);
    for (size_t i = 0; i < std::min<size_t>(read_as<format::History>(history).count, kMostSteps);
         ++i) {
      add_step(read_as<format::Step>(history, sizeof(format::History) + i * sizeof(format::Step)));
    }
    add_step(
        {format::interval_start(stored.interval_end - 1), stored.floor_count, stored.floor_bytes});
    add_step({stored.interval_end, static_cast<float>(cell.amount.count),
              static_cast<float>(cell.amount.bytes)});
    ledger_.cells.push_back(std::move(cell));
    return stack || !ledger_.has(format::kExited);
  }

  // Racing threads can give a cell two notes.
  bool read_note(const format::Note& note) {
    Cell* cell = ledger_.cell(note.cell);
    if (cell == nullptr) return !ledger_.has(format::kExited);
    if (note.cause != 0) cell->cause = note.cause;
    cell->lost = {plausible(cell->lost.count + note.lost_count),
                  plausible(cell->lost.bytes + plausible(note.lost_bytes))};
    if (note.collections <= cell->collections) return true;
    cell->collections = note.collections;
    cell->collected_bytes = plausible(note.collected_bytes);
    cell->released_bytes = plausible(note.released_bytes);
    cell->largest_pile = static_cast<int64_t>(plausible(note.largest_pile));
    return true;
  }

  bool read_lost_share(std::string_view record) {
    const auto stored = read_as<format::LostShare>(record);
    Cell* cell = ledger_.cell(stored.cell);
    if (cell == nullptr || stored.holder_count > (record.size() - sizeof stored) / sizeof(Ref))
      return false;
    LostShare share{{plausible(stored.count), plausible(stored.bytes)}, {}};
    for (size_t i = 0; i < stored.holder_count; ++i)
      share.holders.push_back(read_as<Ref>(record, sizeof stored + i * sizeof(Ref)));
    cell->lost_shares.push_back(std::move(share));
    return true;
  }

  bool read_pulses(std::string_view record) {
    const uint32_t count = read_as<format::Pulses>(record).count;
    if (count > format::kMaxPulses || !ledger_.pulses.empty()) return false;
    for (size_t i = 0; i < count; ++i) {
      auto pulse =
          read_as<format::Pulse>(record, sizeof(format::Pulses) + i * sizeof(format::Pulse));
      for (float* value : {&pulse.anonymous, &pulse.file, &pulse.shared, &pulse.copied_on_write,
                           &pulse.allocator_free}) {
        *value = plausible(*value);
      }
      for (float& value : pulse.counts) value = plausible(value);
      for (float& value : pulse.bytes) value = plausible(value);
      if (ledger_.pulses.empty() || pulse.tick > ledger_.pulses.back().tick)
        ledger_.pulses.push_back(pulse);
    }
    return true;
  }

  std::string_view bytes_;
  Ledger ledger_;
  std::unordered_map<Ref, uint32_t> source_at_ = {{0, 0}};
  std::vector<uint32_t> node_at_;
  std::vector<uint16_t> depths_;
};

}  // namespace

const Cell* Ledger::cell(Ref ref) const {
  const auto found = std::ranges::lower_bound(cells, ref, {}, &Cell::ref);
  return found != cells.end() && found->ref == ref ? &*found : nullptr;
}

void check_magic_and_version(std::string_view bytes, const format::Magic& magic,
                             std::string_view what) {
  const std::string_view expected(magic.data(), magic.size());
  if (bytes.size() < magic.size() + sizeof format::kVersion &&
      expected.starts_with(bytes.substr(0, magic.size()))) {
    throw Unreadable("it is truncated");
  }
  if (!bytes.starts_with(expected)) throw Unreadable("it is not a leakline " + std::string(what));
  const auto version = read_as<uint32_t>(bytes, magic.size());
  if (version == 0) throw Unreadable("its header is damaged");
  if (version > format::kVersion) {
    throw Unreadable("it has the newer format " + std::to_string(version) +
                     "; upgrade leakline to read it");
  }
}

Resource parse_resource(std::string_view record) {
  Resource resource{read_as<format::Resource>(record), {}};
  resource.bytes = plausible(resource.bytes);
  record.remove_prefix(std::min(record.size(), sizeof(format::Resource)));
  resource.name = take_string(record).substr(0, format::kMaxName);
  return resource;
}

// A live cell's two halves are read at slightly different times, so it can be a little negative.
bool is_plausible(Amount amount) {
  constexpr int64_t kLargestCount = int64_t{1} << 40;
  return amount.count > -1024 && amount.count < kLargestCount && amount.bytes > -kLargestCount &&
         amount.bytes < kLargestAmount;
}

Ledger parse_ledger(std::string_view bytes) { return Parser(bytes).parse(); }

}  // namespace leakline
