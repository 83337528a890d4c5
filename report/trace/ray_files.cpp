#include "report/trace/ray_files.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace leakline {
namespace {

constexpr std::string_view kTitlesSuffix = ".titles";

}  // namespace

void save_ray_titles(const fs::path& folder, uint64_t job, uint64_t process,
                     const std::vector<std::string>& titles) try {
  const nlohmann::json stored = {{"process", process}, {"titles", titles}};
  write_whole_file(folder / name_for_job(std::to_string(process), job, kTitlesSuffix),
                   stored.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), true);
} catch (const std::system_error&) {
  return;
}

void read_ray_titles(const fs::path& folder, const JobFilter& jobs, RayTitles& titles,
                     std::vector<std::string>& problems) {
  read_each(folder, kTitlesSuffix, jobs, problems, [&](const std::string& text) {
    const auto stored = nlohmann::json::parse(text);
    stored.at("titles").get_to(titles[stored.at("process")]);
  });
}

std::vector<std::string> read_ray_gaps(const fs::path& folder, const JobFilter& jobs,
                                       bool has_driver_ended) {
  std::vector<std::string> gaps;
  read_each(folder, kRayNodeListSuffix, jobs, gaps, [&](const std::string& text) {
    const auto stored = nlohmann::json::parse(text);
    const size_t before = gaps.size();
    for (const auto& node : stored.at("nodes")) {
      const std::string host = node.at("host");
      const std::string gap = node.at("gap");
      const std::string summary = node.at("summary");
      if (!gap.empty()) {
        gaps.push_back(fmt::format("Ray's node {} {}", host, gap));
      } else if (!summary.empty() && !fs::exists(folder / summary)) {
        gaps.push_back(fmt::format("Ray's node {} has lost its summary, {}", host, summary));
      }
    }
    if (const std::string failure = stored.at("failure"); !failure.empty())
      gaps.push_back("Ray's workers were not followed: " + failure);
    if (has_driver_ended && gaps.size() == before && !stored.at("finished"))
      gaps.emplace_back("the Ray driver ended before it had its nodes' last summaries");
  });
  return gaps;
}

}  // namespace leakline
