// One run of the corpus, and its form in a file.
#pragma once

#include <nlohmann/json.hpp>

#include "report/analyze/decide/decide.h"
#include "report/base/files.h"

namespace leakline::corpus {

struct Run {
  Recording recording;
  std::vector<std::tuple<size_t, size_t, Bound>> bounds;  // by life and line, from the looks
  bool has_facts = false;  // it has a finding that does not rest on growth, such as lost blocks

  // The label, which record.py adds.
  std::string family;
  bool leaks = false;
  bool held_out = false;
};

// Judges the trace as a report does, to learn what the looks and the facts add.
Run extract(const fs::path& trace);
nlohmann::json json_of(const Run& run);
Run read_run(const fs::path& compressed);

}  // namespace leakline::corpus
