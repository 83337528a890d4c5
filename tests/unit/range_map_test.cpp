#include "interpose/tables/range_map.h"

#include <random>

#include "tests/unit/catch.h"
#include "tests/unit/own_memory.h"

namespace leakline {
namespace {

constexpr size_t kPages = 96;
using Pages = std::array<int, kPages>;  // the value at each page; 0 for none

Span span_of(size_t first, size_t end) { return {first * arch::kPage, end * arch::kPage}; }

Pages listed_pages(RangeMap<int>& map) {
  Pages pages{};
  uintptr_t end = 0;
  map.for_each([&](Span span, int value) {
    if (span.begin < end || span.begin >= span.end) FAIL("a piece is empty or out of order");
    for (end = span.begin; end < span.end; end += arch::kPage) pages.at(end / arch::kPage) = value;
  });
  return pages;
}

Pages found_pages(RangeMap<int>& map, uintptr_t offset) {
  Pages pages{};
  for (size_t i = 0; i < kPages; ++i) pages[i] = map.find(i * arch::kPage + offset).value_or(0);
  return pages;
}

TEST_CASE("the range map agrees with a model of single pages", "[tables]") {
  const size_t longest = GENERATE(3, 20, kPages);
  std::mt19937 random(longest);
  RangeMap<int> map;
  Pages model{};
  for (int step = 1; step <= 1500; ++step) {
    const size_t first = random() % kPages;
    const size_t end = std::min(first + 1 + random() % longest, kPages);
    const bool maps = random() % 3 != 0;
    const bool spares_odd_values = !maps && random() % 2 == 0;
    const auto removes = [&](int value) { return !spares_odd_values || value % 2 == 0; };
    CAPTURE(longest, step, first, end);

    std::map<int, size_t> expected_bytes;
    for (size_t page = first; page < end; ++page) {
      if (model[page] != 0) expected_bytes[model[page]] += arch::kPage;
      if (removes(model[page])) model[page] = maps ? step : 0;
    }
    std::map<int, size_t> offered_bytes;
    REQUIRE(map.make_room());
    map.erase(span_of(first, end), [&](int value, size_t bytes) {
      offered_bytes[value] += bytes;
      return removes(value);
    });
    if (maps) map.insert(span_of(first, end), step);

    REQUIRE(offered_bytes == expected_bytes);
    REQUIRE(listed_pages(map) == model);
    REQUIRE(found_pages(map, step % 2 == 0 ? 0 : arch::kPage - 1) == model);
  }
}

TEST_CASE("the range map uses its nodes again", "[tables]") {
  RangeMap<int> map;
  const size_t before = own_resident_bytes();
  for (size_t page = 0; page < 20'000 && map.make_room(); ++page) {
    map.insert(span_of(page, page + 1), 1);
    map.erase(span_of(0, page), [](int /*value*/, size_t /*bytes*/) { return true; });
  }
  CHECK(map.find(19'999 * arch::kPage) == 1);
  CHECK(own_resident_bytes() <= before + 2 * arch::kPage);
}

}  // namespace
}  // namespace leakline
