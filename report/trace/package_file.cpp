#include "report/trace/package_file.h"

#include <nlohmann/json.hpp>

#include "report/trace/folder.h"

namespace leakline {
namespace {

constexpr std::string_view kPackagesSuffix = ".packages";

}  // namespace

void save_packages(const fs::path& folder, uint64_t job, const PackagesByFile& packages) {
  nlohmann::json stored;
  for (const auto& [file, package] : packages) {
    if (!package.name.empty())
      stored[file] = {{"name", package.name},
                      {"version", package.version},
                      {"native", package.has_native_code}};
  }
  if (stored.empty()) return;
  try {
    write_whole_file(folder / name_for_job("installed", job, kPackagesSuffix),
                     stored.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
  } catch (const std::system_error&) {
    return;
  }
}

void read_packages(const fs::path& folder, const JobFilter& jobs, PackagesByFile& packages,
                   std::vector<std::string>& problems) {
  read_each(folder, kPackagesSuffix, jobs, problems, [&](const std::string& text) {
    const auto stored = nlohmann::json::parse(text);
    for (const auto& [file, each] : stored.items()) {
      const Package package = {each.at("name"), each.at("version"), each.at("native")};
      // Two jobs of one report may have had different releases in one place.
      Package& known = packages.try_emplace(file, package).first->second;
      if (known.version != package.version) known.version.clear();
    }
  });
}

}  // namespace leakline
