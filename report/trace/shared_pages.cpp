// The Pss in smaps_rollup would also count shared pages once. But to compute it the kernel holds
// the process's mmap lock while it walks all the mappings, and an mmap of the job's then waits 10
// ms for each GiB.
#include "report/trace/shared_pages.h"

#include <bitset>
#include <numeric>
#include <unordered_map>

#include "interpose/format/hash.h"
#include "report/trace/address_space.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

constexpr uint64_t kRunPages = 512;
// Of a larger mapping only evenly spaced runs are read, which are the same in every process.
constexpr uint64_t kMostRuns = 512;

// A page of a file is known by its offset. An anonymous one can be shared only through fork, which
// keeps its address, so it is known by that and by the processes' common ancestor.
class PageCensus {
 public:
  // `family` is 0 if no other process can have the anonymous pages of this one.
  float discount_of(int pid, uint64_t family) {
    const PageMap pages(pid);
    Repeats repeats;
    for (const Mapping& mapping : read_mappings(pid)) {
      const bool is_device = mapping.name.starts_with("/dev/") &&
                             !mapping.name.starts_with("/dev/shm/") &&
                             !mapping.name.starts_with("/dev/zero");
      if (!mapping.is_readable || is_device || mapping.name.starts_with("[v") ||
          (mapping.inode == 0 && family == 0 && !mapping.is_shared))
        continue;
      if (!add(pages, mapping, family, repeats)) return -1;
    }
    const auto status = read_kernel_status(pid);
    if (!status) return -1;
    return std::min(repeats.anonymous, status->memory.anonymous) +
           std::min(repeats.of_files, status->memory.file + status->memory.shared);
  }

 private:
  struct Repeats {
    float anonymous = 0;
    float of_files = 0;
  };

  bool add(const PageMap& pages, const Mapping& mapping, uint64_t family, Repeats& repeats) {
    const uint64_t address = mapping.begin / kPageBytes;
    const uint64_t first = mapping.inode == 0 ? address : mapping.offset / kPageBytes;
    const uint64_t end = first + (mapping.end - mapping.begin) / kPageBytes;
    const uint64_t weight = std::bit_ceil((end - first) / (kRunPages * kMostRuns) + 1);
    const uint64_t stride = weight * kRunPages;
    const uint64_t file = hash_of(mapping.device, mapping.inode);
    std::array<format::PageState, kRunPages> run{};
    for (uint64_t start = first / stride * stride; start < end; start += stride) {
      const uint64_t from = std::max(start, first);
      const uint64_t to = std::min(start + kRunPages, end);
      if (from >= to) continue;
      if (!pages.read(address + from - first, std::span(run).first(to - from))) return false;
      size_t anonymous = 0;
      size_t of_file = 0;
      for (uint64_t page = from; page < to; ++page) {
        const format::PageState state = run[page - from];
        if (!state.is_present() || state.is_exclusive()) continue;
        if (state.is_of_file()) {
          of_file += was_seen(file, page) ? 1 : 0;
        } else if (family != 0) {
          anonymous += was_seen(family, address + page - first) ? 1 : 0;
        }
      }
      repeats.anonymous += static_cast<float>(anonymous * weight * kPageBytes);
      repeats.of_files += static_cast<float>(of_file * weight * kPageBytes);
    }
    return true;
  }

  bool was_seen(uint64_t owner, uint64_t page) {
    const uint64_t key = hash_of(owner, page / kRunPages);
    if (latest_ == nullptr || key != latest_key_) latest_ = &seen_[latest_key_ = key];
    const bool was_there = (*latest_)[page % kRunPages];
    latest_->set(page % kRunPages);
    return was_there;
  }

  std::unordered_map<uint64_t, std::bitset<kRunPages>> seen_;
  std::bitset<kRunPages>* latest_ = nullptr;
  uint64_t latest_key_ = 0;
};

}  // namespace

std::vector<float> read_discounts(const std::vector<Identity>& processes) {
  std::vector<float> discounts(processes.size());
  if (processes.size() < 2) return discounts;
  std::vector<size_t> oldest_first(processes.size());
  std::iota(oldest_first.begin(), oldest_first.end(), 0);
  std::ranges::sort(oldest_first, {},
                    [&](size_t index) { return processes[index].start_monotonic_ns; });
  std::map<uint64_t, uint64_t> family_of;
  std::map<uint64_t, int> members;
  for (const size_t index : oldest_first) {
    const Identity& self = processes[index];
    const uint64_t origin = self.forked_from == 0 ? self.id : self.forked_from;
    ++members[family_of[self.id] = family_of.try_emplace(origin, origin).first->second];
  }
  PageCensus census;
  for (const size_t index : oldest_first) {
    const uint64_t family = family_of[processes[index].id];
    discounts[index] = census.discount_of(processes[index].pid, members[family] > 1 ? family : 0);
  }
  return discounts;
}

}  // namespace leakline
