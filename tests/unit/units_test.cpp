#include "report/base/units.h"

#include "tests/unit/catch.h"

namespace leakline {
namespace {

TEST_CASE("sizes are read in powers of 1024", "[units]") {
  CHECK(parse_size("0") == 0);
  CHECK(parse_size("100") == 100);
  CHECK(parse_size("100B") == 100);
  CHECK(parse_size("512K") == 512 << 10);
  CHECK(parse_size("512 kb") == 512 << 10);
  CHECK(parse_size("2G") == int64_t{2} << 30);
  CHECK(parse_size("1.5MiB") == 3 << 19);
  CHECK(parse_size("9223372036854775807") == INT64_MAX);
  CHECK(parse_size("7.99999999999999999999E") == INT64_MAX);
}

TEST_CASE("junk and overflow are not sizes", "[units]") {
  for (const char* text : {"", "K", "-1", "+1", "1.5", "1.K", ".5K", "1,5K", "1e3", "1KK", "1Ki",
                           "1 ", "0x10", "nan", "8E", "9223372036854775808", "9999999999G"}) {
    INFO(text);
    CHECK_FALSE(parse_size(text));
  }
}

TEST_CASE("durations are read with their units", "[units]") {
  CHECK(parse_duration("90s") == 90);
  CHECK_FALSE(parse_duration("90"));
  CHECK(parse_duration("1.5h") == 5400);
  CHECK(parse_duration("2d12h30min") == 217800);
  for (const char* text : {"", "0", "0s", "h", "-1h", "1h30", "1x", "1e3", "inf", ".5h"}) {
    INFO(text);
    CHECK_FALSE(parse_duration(text));
  }
}

TEST_CASE("bytes are written with about three digits", "[units]") {
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1536) == "1.5 KiB");
  CHECK(format_bytes((1 << 20) - 1) == "1 MiB");
  CHECK(format_bytes(-(126 << 20)) == "-126 MiB");
  CHECK(format_bytes(INT64_MIN) == "-8 EiB");
}

TEST_CASE("counts have separators", "[units]") {
  CHECK(format_count(999) == "999");
  CHECK(format_count(-123456) == "-123,456");
  CHECK(format_count(1234567) == "1,234,567");
}

TEST_CASE("durations have at most two units", "[units]") {
  CHECK(format_duration(0.04) == "40ms");
  CHECK(format_duration(4.2) == "4.2s");
  CHECK(format_duration(59.7) == "1m00s");
  CHECK(format_duration(252) == "4m12s");
  CHECK(format_duration(11100) == "3h05m");
  CHECK(format_duration(187200) == "2d04h");
}

}  // namespace
}  // namespace leakline
