// What the pytest plugin concluded: a line of JSON per test that it has something to say about,
// in FOLDER/*.tests.
#pragma once

#include <map>
#include <set>

#include "report/model/verdict.h"
#include "report/trace/ledger.h"

namespace leakline {

struct TestLeak {
  std::string test;
  uint64_t process = 0;
  bool in_cycle = false;
  Amount amount;  // left by one run of the test
  std::vector<Ref> cells;
};

struct TestResults {
  std::vector<TestLeak> leaks;
  std::vector<UnjudgedTest> unjudged;
  // For each process that ran the plugin, the cells that it has judged, one way or the other.
  std::map<uint64_t, std::set<Ref>> cells;
};

void read_test_results(const fs::path& folder, TestResults& results,
                       std::vector<std::string>& problems);

}  // namespace leakline
