// Prints the series of a trace's lines as JSON, for tests/fixtures/series.
// usage: record_series DIR healthy|leaky
#include <iostream>

#include "report/analyze/verdicts/evidence.h"
#include "report/trace/trace.h"
#include "tests/series/stored_series.h"

int main(int count, char** arguments) try {
  using namespace leakline;
  if (count != 3) throw std::invalid_argument("usage: record_series DIR healthy|leaky");
  const Selection selection = {{arguments[1]}, {}, {}, {}};
  Binaries binaries;
  const Job job(read_trace(selection), selection, Suppressions(), binaries);
  // Of a healthy job only the lines that kept rising are worth keeping, and of a leaky one its
  // leak.
  const bool is_healthy = std::string_view(arguments[2]) == "healthy";
  nlohmann::json lines = nlohmann::json::array();
  for (const Suspects& suspects : gather_suspects(job)) {
    for (const LineSeries& line : series_of(job, suspects, {})) {
      const bool in_bytes = weighed_in_bytes(line.kind);
      const std::vector<double>& floors = (in_bytes ? line.bytes : line.count).floors;
      const double high = std::ranges::max(floors);
      int rises = 0;
      for (size_t index = 1; index < floors.size(); ++index)
        rises += floors[index] > floors[index - 1] + high / 200 ? 1 : 0;
      const bool is_long_lived = !comes_and_goes(job, suspects.cells.begin()->first);
      if (is_long_lived && (is_healthy ? rises >= 4 : judge_line(line, {}).has_value()))
        lines.push_back(json_of(line));
    }
  }
  std::cout << lines.dump() << '\n';
  return 0;
} catch (const std::exception& why) {
  std::cerr << why.what() << '\n';
  return 2;
}
