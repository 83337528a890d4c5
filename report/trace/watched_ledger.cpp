#include "report/trace/watched_ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "report/trace/ledger_file.h"
#include "report/trace/live.h"
#include "report/trace/records.h"

namespace leakline {

WatchedLedger::WatchedLedger(const fs::path& path) {
  const Ledger copy = read_ledger_header(path);
  identity_ = copy.identity;
  const fs::path live = copy.live_path.empty() ? path : fs::path(copy.live_path);
  file_.emplace(open(live.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  format::Header stored{};
  if (pread(file_->get(), &stored, sizeof stored, 0) != sizeof stored ||
      stored.identity.id != identity_.id)
    throw Unreadable("it is not the live ledger");
  format::Head head{};
  const size_t offset = stored.watch * format::kLine;
  if (pread(file_->get(), &head, sizeof head, static_cast<off_t>(offset)) == sizeof head &&
      head.type == format::Type::watch && head.lines * format::kLine >= sizeof(format::Watch))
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
  format::Header stored{};
  return pread(file_->get(), &stored, sizeof stored, 0) == sizeof stored &&
         (stored.traits & format::kExited) != 0;
}

Ledger WatchedLedger::read() const {
  return read_ledger_file("/proc/self/fd/" + std::to_string(file_->get()));
}

// As with pulses, the last one stands for the present, and every other one goes when it is full.
void WatchedLedger::add(Reading reading) {
  const int64_t elapsed = clock_ns(CLOCK_MONOTONIC) - identity_.start_monotonic_ns;
  reading.tick = static_cast<Tick>(std::max<int64_t>(elapsed, 0) >> format::kTickShift);
  if (readings_.size() >= 2 && readings_.back().tick < readings_.end()[-2].tick + spacing_)
    readings_.pop_back();
  if (readings_.size() == format::kMaxPulses) {
    for (size_t i = 1; i < readings_.size() / 2; ++i) readings_[i] = readings_[2 * i];
    readings_.resize(readings_.size() / 2);
    spacing_ = (readings_.back().tick - readings_.front().tick) / readings_.size();
  }
  readings_.push_back(reading);
  write();
}

void WatchedLedger::set(Death death) {
  death_ = death;
  write();
}

void WatchedLedger::write() const {
  format::Watch watch{{},
                      static_cast<uint32_t>(readings_.size()),
                      death_.signal,
                      static_cast<uint32_t>(death_.oom_kills),
                      death_.highest};
  std::ranges::transform(readings_, watch.readings.begin(), [](const Reading& each) {
    return format::Reading{each.tick,   each.anonymous, each.file,
                           each.shared, each.highest,   each.discount};
  });
  const std::string_view body = bytes_of(watch).substr(sizeof watch.head);
  if (offset_ != 0)
    std::ignore = pwrite(file_->get(), body.data(), body.size(),
                         static_cast<off_t>(offset_ + sizeof watch.head));
}

}  // namespace leakline
