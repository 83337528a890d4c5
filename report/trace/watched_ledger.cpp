#include "report/trace/watched_ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "report/trace/ledger_file.h"
#include "report/trace/live.h"
#include "report/trace/pulses.h"
#include "report/trace/records.h"

namespace leakline {

template <class Record>
Record WatchedLedger::read_at(size_t offset) const {
  Record record{};
  return pread(file_->get(), &record, sizeof record, static_cast<off_t>(offset)) == sizeof record
             ? record
             : Record{};
}

template <class Field>
void WatchedLedger::write_at(size_t offset_in_watch, const Field& field) const {
  if (offset_ != 0)
    std::ignore =
        pwrite(file_->get(), &field, sizeof field, static_cast<off_t>(offset_ + offset_in_watch));
}

WatchedLedger::WatchedLedger(const fs::path& path) {
  const Ledger copy = read_ledger_header(path);
  identity_ = copy.identity;
  const fs::path live = copy.live_path.empty() ? path : fs::path(copy.live_path);
  file_.emplace(open(live.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const auto stored = read_at<format::Header>(0);
  if (stored.identity.id != identity_.id) throw Unreadable("it is not the live ledger");
  const size_t offset = stored.watch * format::kLine;
  const auto head = read_at<format::Head>(offset);
  if (head.type == format::Type::watch && head.lines * format::kLine >= sizeof(format::Watch))
    offset_ = offset;
  // The ledger is there a moment before the process has filled in its first records.
  if (offset_ == 0 && is_running()) throw Unreadable("it is not ready");
}

bool WatchedLedger::is_running() const {
  if (flock(file_->get(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(file_->get(), LOCK_UN);
  return false;
}

bool WatchedLedger::has_exited() const {
  return (read_at<format::Header>(0).traits & format::kExited) != 0;
}

Pulse WatchedLedger::last_pulse() const {
  const auto header = read_at<format::Header>(0);
  const size_t offset = header.pulses * format::kLine;
  std::string record(read_at<format::Head>(offset).lines * format::kLine, 0);
  std::ignore = pread(file_->get(), record.data(), record.size(), static_cast<off_t>(offset));
  const auto pulses = parse_pulses(record, header.version);
  return pulses && !pulses->empty() ? pulses->back() : Pulse{};
}

std::optional<format::Guide> WatchedLedger::guide() const {
  const auto record =
      read_at<format::GuideRecord>(read_at<format::Header>(0).guide * format::kLine);
  if (record.head.type != format::Type::guide || record.guide.version != format::kGuideVersion)
    return std::nullopt;
  return record.guide;
}

std::optional<size_t> WatchedLedger::watch_growth(format::GrowthWatch watch) {
  const auto current = guide();
  for (size_t index = 0; current && index < current->watches.size(); ++index) {
    const uint64_t taken = current->watches[index].buffer_slot;
    if (taken == watch.buffer_slot) return index;
    if (taken != 0) continue;
    const size_t offset = read_at<format::Header>(0).guide * format::kLine +
                          offsetof(format::GuideRecord, guide.watches) + index * sizeof watch;
    if (pwrite(file_->get(), &watch, sizeof watch, static_cast<off_t>(offset)) == sizeof watch)
      return index;
  }
  return std::nullopt;
}

// The number is written last, since the library acts on it.
uint64_t WatchedLedger::ask_for_java_walk(bool with_locals, bool seeks_native) const {
  const format::JavaRequest request = {with_locals, seeks_native,
                                       static_cast<uint64_t>(clock_ns(CLOCK_MONOTONIC))};
  const auto offset = static_cast<off_t>(read_at<format::Header>(0).guide * format::kLine +
                                         offsetof(format::GuideRecord, guide.java_request));
  constexpr off_t kNumberAt = offsetof(format::JavaRequest, asked);
  if (pwrite(file_->get(), &request, kNumberAt, offset) < 0 ||
      pwrite(file_->get(), &request.asked, sizeof request.asked, offset + kNumberAt) < 0)
    throw Unreadable("its ledger cannot be written");
  return request.asked;
}

Ledger WatchedLedger::read() const {
  return read_ledger_file("/proc/self/fd/" + std::to_string(file_->get()));
}

// As with pulses, the last reading stands for the present, and every second one is dropped when the
// record is full.
void WatchedLedger::add(Reading reading) {
  const int64_t elapsed = clock_ns(CLOCK_MONOTONIC) - identity_.start_monotonic_ns;
  reading.tick = static_cast<Tick>(std::max<int64_t>(elapsed, 0) >> format::kTickShift);
  if (!readings_.empty() && readings_.back().tick == reading.tick) readings_.pop_back();
  if (readings_.size() == format::kMaxPulses)
    readings_.erase(readings_.begin() +
                    static_cast<ptrdiff_t>(format::least_needed<Reading>(readings_)));
  readings_.push_back(reading);
  std::array<format::Reading, format::kMaxPulses> stored{};
  std::ranges::transform(readings_, stored.begin(), [](const Reading& each) {
    return format::Reading{each.tick,   each.anonymous, each.file,
                           each.shared, each.highest,   each.discount};
  });
  write_at(offsetof(format::Watch, readings), stored);
  write_at(offsetof(format::Watch, count), static_cast<uint32_t>(readings_.size()));
}

void WatchedLedger::set(Death death) const {
  write_at(offsetof(format::Watch, oom_kills), static_cast<uint32_t>(death.oom_kills));
  write_at(offsetof(format::Watch, highest), death.highest);
  write_at(offsetof(format::Watch, killing_signal), int32_t{death.signal});
}

}  // namespace leakline
