// mlockall, which is to lock the program's memory and not ours. The kernel holds the size of the
// whole address space against RLIMIT_MEMLOCK, and ours alone is more than the usual limit.
#include <sys/mman.h>

#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

// Visits the parts of `span` that are not ours.
void for_each_hosts_part(Span span, Callback<Span> visit) {
  while (span.begin < span.end) {
    Span next_own = {span.end, span.end};
    const auto consider = [&](Span own) {
      if (own.end > span.begin && own.begin < next_own.begin) next_own = own;
    };
    consider({loader::landmarks.self.begin, round_up(loader::landmarks.self.end, arch::kPage)});
    for (const sys::Region& region : sys::own_regions()) {
      if (const uintptr_t begin = region.begin.load(kAcquire); begin >= arch::kPage)
        consider({begin, begin + region.bytes});
    }
    if (next_own.begin > span.begin) visit({span.begin, next_own.begin});
    span.begin = next_own.end;
  }
}

bool for_each_hosts_mapping(Callback<Span> visit) {
  return sys::for_each_line(sys::kOwnMaps, [&](std::string_view line) {
    const sys::MapsEntry entry = sys::parse_maps_line(line);
    if (entry.name != "[vsyscall]") for_each_hosts_part(entry.span, visit);
  });
}

// False if the program's own memory is over the limit too.
bool lock_piece_by_piece(int flags) {
  uint64_t bytes = 0;
  if (!for_each_hosts_mapping([&](Span span) { bytes += span.end - span.begin; }) ||
      bytes > sys::soft_limit(RLIMIT_MEMLOCK))
    return false;
  // Either call replaces what an earlier mlockall asked for new mappings.
  if ((flags & MCL_FUTURE) != 0) {
    sys::call(SYS_mlockall, flags & ~MCL_CURRENT);
  } else if (sys::locks_new_mappings.load(kRelaxed)) {
    sys::call(SYS_munlockall);
  }
  // Like mlockall, this passes over what cannot be brought in, such as a guard page.
  return for_each_hosts_mapping([&](Span span) {
    sys::call(SYS_mlock2, span.begin, span.end - span.begin,
              (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
  });
}

void unlock_own_memory() {
  const Span self = loader::landmarks.self;
  sys::call(SYS_munlock, self.begin, self.end - self.begin);
  for (const sys::Region& region : sys::own_regions())
    sys::call(SYS_munlock, region.begin.load(kAcquire), region.bytes);
}

}  // namespace

LEAKLINE_EXPORT int mlockall(int flags) noexcept {
  is_tracing();  // finds the landmarks
  const int errno_before = errno;
  bool locked = REAL(mlockall)(flags) == 0;
  if (!locked && errno == ENOMEM)
    sys::with_private_descriptors([&] { locked = lock_piece_by_piece(flags); });
  if (!locked) return -1;
  sys::locks_new_mappings.store((flags & MCL_FUTURE) != 0, kRelaxed);
  unlock_own_memory();
  errno = errno_before;
  return 0;
}

}  // namespace leakline
