#include "report/keepers/process_memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace leakline {

int open_memory_of(int pid) {
  return open(("/proc/" + std::to_string(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC);
}

ProcessMemory::ProcessMemory(int pid, const std::function<int(int pid)>& open_memory)
    : pid_(pid), page_map_(pid), file_(open_memory(pid)) {
  if (file_.get() < 0) throw Unreadable(std::strerror(errno));
  release();
}

void ProcessMemory::release() {
  pages_.reset();
  pages_ = std::make_unique_for_overwrite<std::array<Page, kCachedPages>>();
  refresh();
}

void ProcessMemory::refresh() {
  forget_all();
  resident_.clear();
  regions_.clear();
  shared_.clear();
  for (Region& region : read_mappings(pid_)) {
    if (region.is_shared) shared_[region.end] = region.begin;
    if (!region.is_readable || region.is_shared || region.name.starts_with("/dev/") ||
        region.name.starts_with("/memfd:") || region.name.starts_with("anon_inode:") ||
        region.name.starts_with("[v"))
      continue;
    if (regions_.empty() || regions_.back().end <= region.begin)
      regions_.push_back(std::move(region));
  }
  // The heap grows as we read.
  constexpr Address kRoomToGrow = Address{1} << 30;
  for (auto region = regions_.begin(); region != regions_.end() && region + 1 != regions_.end();
       ++region) {
    if (region->name == "[heap]" && region[1].begin - region->end > 2 * kRoomToGrow)
      region->end += kRoomToGrow;
  }
}

void ProcessMemory::forget(Address address, size_t bytes) {
  const size_t pages = std::min((address % kPage + bytes + kPage - 1) / kPage, kCachedPages);
  for (size_t index = 0; index < pages; ++index)
    cached_[slot_of(address / kPage + index)] = UINT64_MAX;
}

const Region* ProcessMemory::region_of(Address address) const {
  const auto after = std::ranges::upper_bound(regions_, address, {}, &Region::begin);
  return after != regions_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

bool ProcessMemory::is_shared(Address address) const {
  const auto found = shared_.upper_bound(address);
  return found != shared_.end() && found->second <= address;
}

// Once the process has gone, a read of /proc/PID/mem returns 0. While it lives, a read of page 0
// fails with an error.
bool ProcessMemory::is_alive() const {
  char byte = 0;
  return pread(file_.get(), &byte, 1, 0) != 0;
}

bool ProcessMemory::may_be_written(Address address) const {
  format::PageState state{};
  return !page_map_.read(address / kPage, {&state, 1}) ||
         (state.is_present() && !state.is_of_file());
}

// A page that was absent is asked about again, since the job goes on touching new ones.
bool ProcessMemory::is_resident(Address address) {
  const Address page = address / kPage;
  std::bitset<kPagesInRun>& run = resident_[page / kPagesInRun];
  if (run[page % kPagesInRun]) return true;
  std::array<format::PageState, kPagesInRun> states{};
  if (!page_map_.read(page - page % kPagesInRun, states)) return true;
  for (size_t index = 0; index < kPagesInRun; ++index) run[index] = states[index].is_present();
  return run[page % kPagesInRun];
}

void ProcessMemory::fetch_from_file(const Region& region, Address address,
                                    std::span<char> into) const {
  const std::string path = "/proc/" + std::to_string(pid_) + "/root" + region.name;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::ignore = pread(file.get(), into.data(), into.size(),
                      static_cast<off_t>(region.offset + address - region.begin));
}

void ProcessMemory::fetch(Address address, std::span<char> into, bool is_text) {
  std::span<char> left = into;
  while (const Region* region = left.empty() ? nullptr : region_of(address)) {
    const size_t most = std::min(left.size(), region->end - address);
    const bool is_there = is_resident(address);
    size_t bytes = kPage - address % kPage;
    while (is_there && bytes < most && is_resident(address + bytes)) bytes += kPage;
    bytes = std::min(bytes, most);
    const bool is_header = region->offset + address - region->begin < kPage;
    if (is_there) {
      const ssize_t got = pread(file_.get(), left.data(), bytes, static_cast<off_t>(address));
      if (got <= 0) break;
      bytes = got;
    } else {
      std::ranges::fill(left.first(bytes), 0);
      if (region->name.starts_with('/') && (is_text || is_header))
        fetch_from_file(*region, address, left.first(bytes));
    }
    address += bytes;
    left = left.subspan(bytes);
  }
  std::ranges::fill(left, 0);
  if (on_fetch) on_fetch(into);
}

bool ProcessMemory::has_changed(Address address) {
  Address now = 0;
  fetch(address, {reinterpret_cast<char*>(&now), sizeof now});
  return now != read(address);
}

void ProcessMemory::read_into(Address address, std::span<char> into) {
  while (!into.empty()) {
    const Address number = address / kPage;
    const size_t slot = slot_of(number);
    Page& page = (*pages_)[slot];
    if (std::exchange(cached_[slot], number) != number) fetch(number * kPage, page);
    const size_t bytes = std::min(into.size(), kPage - address % kPage);
    std::memcpy(into.data(), page.data() + address % kPage, bytes);
    address += bytes;
    into = into.subspan(bytes);
  }
}

Address ProcessMemory::read_constant(Address address) {
  Address word = 0;
  fetch(address, {reinterpret_cast<char*>(&word), sizeof word}, true);
  return word;
}

std::string ProcessMemory::read_text(Address address, size_t most) {
  std::string text(most + 1, '\0');
  fetch(address, text, true);
  const size_t end = text.find('\0');
  return end == std::string::npos ? "" : text.substr(0, end);
}

}  // namespace leakline
