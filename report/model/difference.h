// What got worse or better from one trace to another.
#pragma once

#include "report/model/report.h"

namespace leakline {

// The worst comes first.
enum class Change : uint8_t { added, worse, same, better, gone };

constexpr std::string_view name_of(Change change) {
  constexpr std::array<std::string_view, 5> kNames = {"new", "worse", "same", "better", "gone"};
  return kNames[static_cast<size_t>(change)];
}

// One line's leak in one trace. The rates are those of its worst process, and 0 if unknown.
struct LeakOfLine {
  int line = 0;
  int64_t amount = 0;
  double per_step = 0;
  double per_second = 0;
};

struct LeakChange {
  Change change = Change::same;
  std::string function;  // or the test
  std::string file;
  std::string reason;
  std::string unit;  // "bytes", or the kind that is counted
  std::optional<LeakOfLine> before;
  std::optional<LeakOfLine> after;
};

// What one function held before the teardown, leak or not.
struct HoldingChange {
  std::string function;  // empty for imports, and for what no line of the user's acquired
  std::string file;
  bool is_import = false;
  Kind kind = Kind::heap;
  Amount before;
  Amount after;
};

struct ComparedRun {
  std::string folder;
  double seconds = 0;
  std::optional<int64_t> peak_bytes;
  std::vector<std::string> doubts;  // why it may lack a leak that the program has
};

struct Difference {
  ComparedRun before;
  ComparedRun after;
  std::vector<LeakChange> leaks;        // worst first
  std::vector<HoldingChange> holdings;  // largest first
};

}  // namespace leakline
