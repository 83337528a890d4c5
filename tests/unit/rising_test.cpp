#include "interpose/kinds/heap/rising.h"

#include <random>

#include "tests/unit/catch.h"

namespace leakline {
namespace {

constexpr format::Tick kLongestStay = ticks_in(600);

TEST_CASE("a steady leak of any pace counts as rising from its second rise on", "[rising]") {
  std::mt19937_64 random(7);
  for (int run = 0; run < 200; ++run) {
    const auto gap = static_cast<format::Tick>(2 + random() % (kLongestStay - 2));
    Rising rising{};
    // A start-up, and then a long level time.
    for (format::Tick tick = 1; tick <= 10; ++tick)
      rising.note(static_cast<float>(tick), 1, kLongestStay, tick);
    format::Tick now = ticks_in(3600);
    CHECK_FALSE(rising.goes_on(now));
    for (int rise = 1; rise < 20; ++rise, now += gap) {
      rising.note(static_cast<float>(10 + rise), 1, kLongestStay, now);
      if (rise >= 2 && !rising.goes_on(now + gap)) FAIL("gap " << gap << ", rise " << rise);
    }
    CHECK_FALSE(rising.goes_on(now + kLongestStay));
  }
}

TEST_CASE("one late rise, or a swing under the high, soon counts no more", "[rising]") {
  Rising rising{};
  for (format::Tick tick = 1; tick <= 10; ++tick)
    rising.note(static_cast<float>(tick), 1, kLongestStay, tick);
  const format::Tick late = ticks_in(100);
  rising.note(50, 1, kLongestStay, late);
  CHECK(rising.goes_on(late));
  for (format::Tick tick = late; tick < late + Rising::kShortestStay; ++tick)
    rising.note(tick % 2 == 0 ? 20 : 50, 1, kLongestStay, tick);
  CHECK_FALSE(rising.goes_on(late + Rising::kShortestStay));
}

}  // namespace
}  // namespace leakline
