// What the pytest plugin concluded: a line of JSON per test that it has something to say about,
// in FOLDER/*.tests.
#pragma once

#include <map>
#include <set>

#include "report/model/gate_result.h"
#include "report/trace/folder.h"
#include "report/trace/ledger.h"

namespace leakline {

inline constexpr std::string_view kTestResultsSuffix = ".tests";

struct TestLeak {
  std::string test;
  uint64_t process = 0;
  bool in_cycle = false;
  Amount amount;  // left by one run of the test
  std::vector<Ref> cells;
  std::string example;  // FILE:LINE, if the line is in one of a doctest's examples
};

struct TestResults {
  std::vector<TestLeak> leaks;
  std::vector<UnjudgedTest> unjudged;
  std::vector<std::string> repeated;  // see GateResult for these two
  std::vector<std::string> spared;
  std::set<uint64_t> unfinished;  // the processes that ended before they had judged their tests
  std::set<uint64_t> repeaters;   // those that the plugin started, to run tests again
  // For each process that ran the plugin, the cells that it has judged, one way or the other.
  std::map<uint64_t, std::set<Ref>> cells;
};

void read_test_results(const fs::path& folder, const JobFilter& jobs, TestResults& results,
                       std::vector<std::string>& problems);

}  // namespace leakline
