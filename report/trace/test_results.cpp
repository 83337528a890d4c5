#include "report/trace/test_results.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "report/trace/folder.h"

namespace leakline {

void read_test_results(const fs::path& folder, const JobFilter& jobs, TestResults& results,
                       std::vector<std::string>& problems) {
  read_each(folder, kTestResultsSuffix, jobs, problems, [&](const std::string& text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      const auto entry = nlohmann::json::parse(line);
      const auto process = entry.at("process").get<uint64_t>();
      const auto cells = entry.value("cells", std::vector<Ref>());
      results.cells[process].insert(cells.begin(), cells.end());
      if (entry.contains("unjudged"))
        results.unjudged.push_back({entry.at("unjudged"), entry.at("why")});
      if (entry.contains("repeated")) results.repeated.push_back(entry.at("repeated"));
      if (entry.contains("spared")) results.spared.push_back(entry.at("spared"));
      if (entry.value("repeats", false)) results.repeaters.insert(process);
      if (entry.contains("finished"))
        entry.at("finished") ? void(results.unfinished.erase(process))
                             : void(results.unfinished.insert(process));
      if (!entry.contains("test")) continue;
      results.leaks.push_back({entry.at("test"),
                               process,
                               entry.at("cycle"),
                               {entry.at("count"), entry.at("bytes")},
                               cells,
                               entry.value("example", "")});
    }
  });
}

}  // namespace leakline
