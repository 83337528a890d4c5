#include "report/base/name_groups.h"

#include <random>

#include "tests/unit/catch.h"

namespace leakline {
namespace {

std::string summary(const std::vector<std::string>& names) {
  std::string text;
  for (const NameGroup& group : group_names(names)) {
    text += (text.empty() ? "" : " ") + group.pattern + '=' + std::to_string(group.count);
  }
  return text;
}

// Fills each % of `form` from `alphabet`, and each # with the name's number.
std::vector<std::string> many(int count, std::string_view form, std::string_view alphabet = {}) {
  std::mt19937 random(count);
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) {
    for (const char c : form) {
      if (c == '#') {
        names[i] += std::to_string(i);
      } else {
        names[i] += c == '%' ? alphabet[random() % alphabet.size()] : c;
      }
    }
  }
  return names;
}

TEST_CASE("names that differ in numbers collapse, and equal parts stay", "[names]") {
  CHECK(summary(many(400, "/job_4121_data_#_0")) == "/job_4121_data_*_0=400");
  CHECK(summary({"/job_41_data_7_0", "/job_42_data_8_0"}) == "/job_*_data_*_0=2");
  CHECK(summary(many(50, "socket:[12#]")) == "socket:[*]=50");
  CHECK(summary(many(20, "/data/part#.npy")) == "/data/part*.npy=20");
  CHECK(summary(many(90, "/torch_77_%%%%%%%%%_#", "0123456789")) == "/torch_77_*_*=90");
}

TEST_CASE("random suffixes collapse", "[names]") {
  const std::string python = "abcdefghijklmnopqrstuvwxyz0123456789_";
  const std::string libc = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  for (const int count : {12, 200, 20000}) {
    const std::string all = '=' + std::to_string(count);
    CHECK(summary(many(count, "/tmp/stage_%%%%%%%%", python)) == "/tmp/stage_*" + all);
    CHECK(summary(many(count, "/tmp/tmp%%%%%%%%.npy", python)) == "/tmp/tmp*.npy" + all);
    CHECK(summary(many(count, "/tmp/log.%%%%%%", libc)) == "/tmp/log.*" + all);
    CHECK(summary(many(count, "/psm_%%%%%%%%", "0123456789abcdef")) == "/psm_*" + all);
    CHECK(summary(many(count, "/tmp/run-%%%%%%/out", libc)) == "/tmp/run-*/out" + all);
  }
}

TEST_CASE("unrelated names stay themselves, largest group first", "[names]") {
  CHECK(summary({}).empty());
  CHECK(summary({"/job_4121_data_7_0"}) == "/job_4121_data_7_0=1");
  CHECK(summary({"/d/train.csv", "/dev/null", "/d/valid.csv", "/dev/null", ""}) ==
        "/dev/null=2 =1 /d/train.csv=1 /d/valid.csv=1");
}

TEST_CASE("every name is counted once", "[names]") {
  for (const char* form : {"%%%", "%%%%%%%%%%", "/a/%%%%%%.%"}) {
    int64_t total = 0;
    for (const NameGroup& group : group_names(many(2000, form, "a1_/.*\xc3\xa9"))) {
      total += group.count;
    }
    CHECK(total == 2000);
  }
}

}  // namespace
}  // namespace leakline
