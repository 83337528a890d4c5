#include "interpose/kinds/heap/rest.h"

#include <bit>

#include "interpose/kinds/heap/blocks.h"
#include "interpose/ledger/file.h"
#include "interpose/record/rising.h"
#include "interpose/sys/checks.h"

namespace leakline::rest {
namespace {

constexpr format::Tick kLongestStay = ticks_in(600);

LEAKLINE_PER_PROCESS std::atomic<bool> on = false;
LEAKLINE_PER_PROCESS Rising resident{};
LEAKLINE_PER_PROCESS format::Tick awake_until = 0;
LEAKLINE_PER_PROCESS format::Tick stay_awake = 0;
LEAKLINE_PER_PROCESS bool has_rested = false;

struct alignas(4) Samples {
  uint16_t second;  // wrapping
  uint16_t count;
};
// There are four classes of size for each doubling.
LEAKLINE_PER_PROCESS std::array<Samples, size_t{4} * 64> samples_by_size{};

size_t class_of(size_t bytes) {
  const int shift = static_cast<int>(std::bit_width(bytes | 4)) - 3;
  return 4 * shift + (bytes >> shift);
}

// A leak leaves another probe as soon as the rest resumes, so each stay is then twice the last.
void wake_for_probe(format::Tick now) {
  stay_awake =
      now < awake_until + stay_awake ? std::min(2 * stay_awake, kLongestStay) : ticks_in(15);
  awake_until = now + stay_awake;
}

}  // namespace

// Racing threads may lose a count, which keeps a sample more.
bool thins(size_t bytes) {
  // At this rate a leak stands out from the sampling error within two seconds.
  constexpr uint16_t kAlwaysKept = 8;
  if (!on.load(kRelaxed)) return false;
  const auto entry = atomically(samples_by_size[class_of(bytes)]);
  const auto second = static_cast<uint16_t>(ledger::now() / ticks_in(1));
  const Samples seen = entry.load(kRelaxed);
  const uint16_t count = seen.second == second ? seen.count : 0;
  if (count == kAlwaysKept) return true;
  entry.store({second, static_cast<uint16_t>(count + 1)}, kRelaxed);
  return false;
}

// Large swings, an earlier peak or the allocator's holes can hide a leak from the kernel's count.
// They cannot hide it from the probes.
void review(float resident_bytes, format::Tick now) {
  constexpr float kLeastRise = 512 << 10;
  constexpr format::Tick kLongestStep = ticks_in(2);
  resident.note(resident_bytes, kLeastRise, kLongestStay, now);
  if (now < kLongestStep) return;
  if (has_rested && blocks::take_probes_older_than(now - kLongestStep) && now >= awake_until)
    wake_for_probe(now);
  const bool rests = uses(Accelerator::rest) && now >= awake_until && !resident.goes_on(now);
  has_rested |= rests;
  on.store(rests, kRelaxed);
}

}  // namespace leakline::rest
