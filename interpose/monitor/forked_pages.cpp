#include "interpose/monitor/forked_pages.h"

#include <span>

#include "interpose/format/page_map.h"
#include "interpose/sys/files.h"

namespace leakline {
namespace {

// For smaps_rollup the kernel walks every page, at 10 ms for each GiB, and holds the lock that mmap
// needs meanwhile. A larger process gets an estimate from a sample of its page map.
constexpr float kLargestWalked = 256 << 20;
constexpr float kNsPerByte = 0.01F;

void walk_every_page(format::Pulse& pulse, float grown) {
  Text<2048> rollup;
  if (!sys::read_file("/proc/thread-self/smaps_rollup", rollup)) return;
  const auto bytes_of = [&](std::string_view label) {
    return static_cast<float>(sys::number_after(rollup, label).value_or(0)) * 1024;
  };
  pulse.copied_on_write = std::max(bytes_of("Private_Dirty:") - grown - pulse.shared, 0.0F);
  // The kernel does not say how much of Shared_Dirty is shared memory. This is exact if each of
  // those pages has one or two users, or none has only one.
  const float shared_with_others =
      std::min(pulse.shared, 2 * (pulse.shared - bytes_of("Pss_Shmem:")));
  pulse.inherited = std::max(bytes_of("Shared_Dirty:") - std::max(shared_with_others, 0.0F), 0.0F);
}

size_t private_writable_pages() {
  uint64_t kibibytes = 0;
  sys::for_each_line("/proc/thread-self/status", [&](std::string_view line) {
    if (line.starts_with("VmData:")) kibibytes = sys::number_after(line, ":").value_or(0);
  });
  return kibibytes * 1024 / arch::kPage;
}

void sample_pages(format::Pulse& pulse, float grown) {
  constexpr size_t kRuns = 1024;
  constexpr size_t kFewestRunsWithPages = 16;
  std::array<format::PageState, 32> run;
  const size_t stride = std::max(private_writable_pages() / kRuns, run.size());
  const sys::File page_map("/proc/thread-self/pagemap");
  size_t anonymous = 0;
  size_t exclusive = 0;
  size_t pages_to_skip = 0;
  sys::for_each_line(sys::kOwnMaps, [&](std::string_view line) {
    const sys::MapsEntry mapping = sys::parse_maps_line(line);
    if (!mapping.writable || mapping.shared) return;
    const size_t end = mapping.span.end / arch::kPage;
    size_t page = mapping.span.begin / arch::kPage + pages_to_skip;
    for (; page < end; page += stride) {
      const long got =
          sys::call(SYS_pread64, page_map.fd(), run.data(),
                    std::min(run.size(), end - page) * sizeof run[0], page * sizeof run[0]);
      for (const format::PageState state :
           std::span(run).first(std::max(got, 0L) / sizeof run[0])) {
        if (!state.is_present() || state.is_of_file()) continue;
        ++anonymous;
        exclusive += state.is_exclusive() ? 1 : 0;
      }
    }
    pages_to_skip = page - end;
  });
  const size_t runs = anonymous / run.size();
  if (runs < kFewestRunsWithPages) return;
  const float own = static_cast<float>(exclusive) / static_cast<float>(anonymous);
  pulse.inherited = (1 - own) * pulse.anonymous;
  // Memory that the child has newly allocated is private too, and is subtracted below. One standard
  // error is taken off as well, so that sampling noise is not reported as copied pages.
  const float error = __builtin_sqrtf(own * (1 - own) / static_cast<float>(runs));
  pulse.copied_on_write = std::max((own - error) * pulse.anonymous - grown, 0.0F);
}

}  // namespace

void measure_forked_pages(format::Pulse& pulse, float grown) {
  const float resident = pulse.anonymous + pulse.shared + pulse.file;
  resident <= kLargestWalked ? walk_every_page(pulse, grown) : sample_pages(pulse, grown);
}

int64_t cost_of_measuring_ns(const format::Pulse& pulse) {
  return static_cast<int64_t>(std::min(pulse.anonymous, kLargestWalked) * kNsPerByte);
}

}  // namespace leakline
