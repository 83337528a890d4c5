#include "report/keepers/process_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

namespace leakline {
namespace {

// The bits of an entry in /proc/PID/pagemap.
constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
constexpr uint64_t kOfFile = uint64_t{1} << 61;

}  // namespace

ProcessMemory::ProcessMemory(int pid)
    : pid_(pid),
      file_(open(("/proc/" + std::to_string(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC)),
      page_map_(open(("/proc/" + std::to_string(pid) + "/pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {
  if (file_.get() < 0) throw Unreadable(std::strerror(errno));
  pages_ = std::make_unique_for_overwrite<std::array<Page, kCachedPages>>();
  refresh();
}

void ProcessMemory::refresh() {
  cached_.assign(kCachedPages, UINT64_MAX);
  regions_.clear();
  std::ifstream maps("/proc/" + std::to_string(pid_) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    Region region;
    std::string access;
    std::string unused;
    uint64_t offset = 0;
    std::istringstream fields(line);
    (fields >> std::hex >> region.begin).ignore() >> region.end >> access >> offset >> unused >>
        unused;
    std::getline(fields >> std::ws, region.name);
    if (!access.starts_with('r') || !access.ends_with('p') || region.name.starts_with("/dev/") ||
        region.name.starts_with("/memfd:") || region.name.starts_with("anon_inode:") ||
        region.name.starts_with("[v"))
      continue;
    region.is_writable = access[1] == 'w';
    region.starts_file = offset == 0 && region.name.starts_with('/');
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

// Without a process the file ends at once, and otherwise page 0 gives an error.
bool ProcessMemory::is_alive() const {
  char byte = 0;
  return pread(file_.get(), &byte, 1, 0) != 0;
}

uint64_t ProcessMemory::state_of_page(Address address) const {
  uint64_t entry = 0;
  const auto offset = static_cast<off_t>(address / kPage * sizeof entry);
  return pread(page_map_.get(), &entry, sizeof entry, offset) == sizeof entry ? entry
                                                                              : kPresentOrSwapped;
}

bool ProcessMemory::may_be_written(Address address) const {
  const uint64_t state = state_of_page(address);
  return (state & kPresentOrSwapped) != 0 && (state & kOfFile) == 0;
}

// CUDA's libraries point all over hundreds of megabytes of their own, and to follow each pointer
// would page those into the job. No object that a program has used lies in such a page.
bool ProcessMemory::is_unused_part_of_large_file(Address page) const {
  constexpr uint64_t kLarge = 4 << 20;
  const Region* region = region_of(page);
  return region != nullptr && region->end - region->begin >= kLarge && page != region->begin &&
         region->name.starts_with('/') && (state_of_page(page) & kPresentOrSwapped) == 0;
}

void ProcessMemory::fetch(Address address, std::span<char> into) const {
  std::span<char> left = into;
  while (const Region* region = left.empty() ? nullptr : region_of(address)) {
    const ssize_t done =
        pread(file_.get(), left.data(), std::min(left.size(), region->end - address),
              static_cast<off_t>(address));
    if (done <= 0) break;
    address += done;
    left = left.subspan(done);
  }
  std::ranges::fill(left, 0);
  if (on_fetch) on_fetch(into);
}

void ProcessMemory::read_into(Address address, std::span<char> into) {
  while (!into.empty()) {
    const Address number = address / kPage;
    const size_t slot = slot_of(number);
    Page& page = (*pages_)[slot];
    if (std::exchange(cached_[slot], number) != number)
      is_unused_part_of_large_file(number * kPage) ? page.fill(0) : fetch(number * kPage, page);
    const size_t bytes = std::min(into.size(), kPage - address % kPage);
    std::memcpy(into.data(), page.data() + address % kPage, bytes);
    address += bytes;
    into = into.subspan(bytes);
  }
}

std::string ProcessMemory::read_text(Address address, size_t most) {
  std::string text(most + 1, '\0');
  fetch(address, text);
  const size_t end = text.find('\0');
  return end == std::string::npos ? "" : text.substr(0, end);
}

}  // namespace leakline
