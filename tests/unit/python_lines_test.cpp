#include "interpose/format/python_lines.h"

#include <map>
#include <random>
#include <string>
#include <vector>

#include "tests/unit/catch.h"

namespace leakline::python {
namespace {

// The tables are CPython's own for this function, and the lines are what its dis module gives.
//
//     1  def f(a):
//     2      for x in (
//     3              a):
//     4          try: g(x)
//     5          except E: pass
//   306      while a:
//   307          a = (a,
//   308               b)
using LineStarts = std::map<int, int>;  // from the offset of the first byte to the line

std::vector<uint8_t> from_hex(const std::string& text) {
  std::vector<uint8_t> bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    bytes.push_back(std::stoi(text.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

template <class Lookup>
void check_lines(Lookup lookup, const std::string& hex, const LineStarts& starts, int code_bytes,
                 int unit) {
  for (int byte = 0; byte < code_bytes; byte += 2) {
    CAPTURE(byte);
    CHECK(lookup(from_hex(hex), 1, byte / unit) == std::prev(starts.upper_bound(byte))->second);
  }
}

TEST_CASE("lines are read from CPython 3.8's table", "[python]") {
  const LineStarts starts = {{0, 3},    {2, 2},    {8, 4},    {22, 5},
                             {44, 306}, {48, 307}, {50, 308}, {52, 307}};
  check_lines(line_in_lnotab, "000202ff060202000c010e00087f007f002f0401020102ff", starts, 62, 1);
}

TEST_CASE("lines are read from CPython 3.10's table", "[python]") {
  const LineStarts starts = {{0, 3},    {2, 2},    {8, 4},    {22, 5},  {40, 306},
                             {44, 307}, {46, 308}, {48, 307}, {52, 306}};
  check_lines(line_in_linetable, "020206ff0e021201007f007f042f0201020104ff0cff", starts, 64, 1);
}

TEST_CASE("lines are read from CPython 3.13's table", "[python]") {
  const LineStarts starts = {{0, 1},    {2, 3},    {10, 2},   {12, 4},   {38, 3}, {42, 306},
                             {56, 307}, {58, 308}, {68, 307}, {72, 306}, {96, 5}};
  check_lines(line_in_locations,
              "8000e30c0df00300090ae40d0e88718e54f103000d0ef65e09000b0cd80d0edc0d0ef003010d1088"
              "01f703000b0c8a21f8f45b090010118b0e9224880efa",
              starts, 128, 2);
}

TEST_CASE("resuming in a table gives the lines that starting over does", "[python]") {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<uint8_t> table(200);
    for (uint8_t& byte : table) byte = static_cast<uint8_t>(random());
    LocationsCursor cursor;
    for (int lookup = 0; lookup < 50; ++lookup) {
      const auto instruction = static_cast<int64_t>(random() % 600);
      REQUIRE(resume_in_locations(table, 7, instruction, cursor) ==
              line_in_locations(table, 7, instruction));
    }
  }
}

TEST_CASE("code without a line keeps the line before it", "[python]") {
  CHECK(line_in_linetable(from_hex("020102800201"), 10, 2) == 11);
  CHECK(line_in_linetable(from_hex("020102800201"), 10, 4) == 12);
}

TEST_CASE("what follows a damaged table does not affect its lines", "[python]") {
  std::mt19937 random(1);
  for (size_t round = 0; round < 1000; ++round) {
    const size_t size = round % 12;
    std::vector<uint8_t> first(size + 8, 0x00);
    std::vector<uint8_t> second(size + 8, 0xf5);
    for (size_t i = 0; i < size; ++i) first[i] = second[i] = static_cast<uint8_t>(random());
    for (const auto lookup : {line_in_lnotab, line_in_linetable, line_in_locations}) {
      REQUIRE(lookup({first.data(), size}, 7, 9999) == lookup({second.data(), size}, 7, 9999));
    }
  }
}

}  // namespace
}  // namespace leakline::python
