// The detector on lines that were recorded from the jobs of tests/programs/jobs.
#include <filesystem>
#include <fstream>

#include "tests/series/stored_series.h"
#include "tests/unit/catch.h"

namespace leakline {
namespace {

void check_recorded_lines(const char* folder, bool are_leaks) {
  int lines = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(std::filesystem::path(SERIES_FOLDER) / folder)) {
    for (const nlohmann::json& line : nlohmann::json::parse(std::ifstream(file.path()))) {
      INFO(file.path() << ": " << line);
      CHECK(judge_line(series_from(line), {}).has_value() == are_leaks);
      ++lines;
    }
  }
  CHECK(lines >= 10);
}

TEST_CASE("the rising lines of healthy jobs are no leaks", "[trend]") {
  check_recorded_lines("healthy", false);
}

TEST_CASE("the lines of leaky jobs are leaks", "[trend]") { check_recorded_lines("leaky", true); }

}  // namespace
}  // namespace leakline
