#include "interpose/format/settings.h"

#include "interpose/format/job.h"
#include "tests/unit/catch.h"

namespace leakline::format {
namespace {

template <class Parse>
void check_refuses(Parse parse, std::initializer_list<const char*> texts) {
  for (const char* text : texts) {
    INFO('"' << text << '"');
    CHECK_FALSE(parse(text).has_value());
  }
}

TEST_CASE("numbers are decimal and fit 64 bits", "[settings]") {
  CHECK(parse_number("0") == 0U);
  CHECK(parse_number("010") == 10U);
  CHECK(parse_number("18446744073709551615") == UINT64_MAX);
  check_refuses(parse_number, {"", "-1", "+1", " 1", "1 ", "0x1", "18446744073709551616",
                               "99999999999999999999"});
}

TEST_CASE("modes and switches are whole words in either case", "[settings]") {
  CHECK(parse_mode("auto") == Mode::automatic);
  CHECK(parse_mode("EXACT") == Mode::exact);
  CHECK(parse_mode("Sampled") == Mode::sampled);
  check_refuses(parse_mode, {"", "exac", "exactly", "automatic", " auto"});
  for (const char* text : {"1", "true", "YES"}) CHECK(parse_switch(text) == true);
  for (const char* text : {"0", "False", "no"}) CHECK(parse_switch(text) == false);
  check_refuses(parse_switch, {"", "2", "11", "y"});
}

TEST_CASE("intervals run from 1 byte to 1 GiB", "[settings]") {
  CHECK(parse_interval("1") == 1U);
  CHECK(parse_interval("4096B") == 4096U);
  CHECK(parse_interval("512K") == 512U << 10);
  CHECK(parse_interval("512kb") == 512U << 10);
  CHECK(parse_interval("2MiB") == 2U << 20);
  CHECK(parse_interval("1G") == 1U << 30);
  check_refuses(parse_interval, {"", "0", "0K", "K", "-1", "1.5M", "1KM", "1iB", "1T", "2G",
                                 "1073741825", "17179869185G", "18446744073709551617"});
}

TEST_CASE("signals are named as kill names them", "[settings]") {
  CHECK(parse_signal("none") == 0);
  CHECK(parse_signal("USR1") == SIGUSR1);
  CHECK(parse_signal("sigusr2") == SIGUSR2);
  CHECK(parse_signal("10") == SIGUSR1);
  CHECK(parse_signal("RTMIN") == SIGRTMIN);
  CHECK(parse_signal("SIGRTMIN+5") == SIGRTMIN + 5);
  CHECK(parse_signal("RTMIN+30") == SIGRTMAX);
  CHECK(parse_signal("RTMAX") == SIGRTMAX);
  CHECK(parse_signal("RTMAX-30") == SIGRTMIN);
  CHECK(parse_signal("40") == 40);
  check_refuses(parse_signal, {"", "SIG", "USR3", "65", "4294967306", "RTMIN+", "RTMIN5", "RTMIN-1",
                               "RTMIN+31", "RTMAX+1", "RTMAX-54", "RTMIN+18446744073709551592"});
}

TEST_CASE("signals that would change the program are refused", "[settings]") {
  check_refuses(parse_signal, {"KILL", "9", "STOP", "SEGV", "11", "BUS", "ABRT", "CHLD", "17",
                               "PIPE", "CONT", "TSTP", "32", "33"});
}

TEST_CASE("a job is three numbers", "[settings]") {
  const Job job = parse_job("18446744073709551615:0:42").value_or(Job{});
  CHECK(job.id == UINT64_MAX);
  CHECK(job.first_process == 0);
  CHECK(job.folder == 42);
  check_refuses(parse_job, {"", "1", "1:2", "1:2:", ":2:3", "1::3", "1:2:3:4", "1:2:3x", "1;2;3",
                            "18446744073709551616:2:3"});
}

}  // namespace
}  // namespace leakline::format
