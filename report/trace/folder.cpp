#include "report/trace/folder.h"

#include <dirent.h>

#include <cstring>
#include <memory>

#include "interpose/format/settings.h"
#include "interpose/format/terms.h"
#include "report/base/usage_error.h"

namespace leakline {
namespace {

// Thousands of ranks may share a folder, and each lists it often. So this uses readdir, since
// std::filesystem would build a path even for the names that are not wanted.
template <class IsWanted>
std::vector<fs::path> list_folder(const fs::path& folder, IsWanted is_wanted) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  std::vector<fs::path> paths;
  while (entries) {
    errno = 0;
    const dirent* entry = readdir(entries.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && is_wanted(name)) paths.push_back(folder / name);
  }
  if (const int error = errno; error != 0 && error != ENOTDIR) {
    const std::string message =
        "cannot read the folder " + folder.string() + ": " + std::strerror(error);
    if (error == ENOENT) throw UsageError(message);
    throw std::runtime_error(message);
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::optional<uint64_t> job_in(std::string_view name, std::string_view suffix) {
  std::string_view stem = name.substr(0, name.size() - suffix.size());
  if (suffix == format::kRosterSuffix)
    return format::take_word(stem, "job-") ? format::take_number(stem) : std::nullopt;
  const size_t at = stem.rfind(format::kJobInName);
  if (at == std::string_view::npos) return std::nullopt;
  return format::parse_number(stem.substr(at + format::kJobInName.size()));
}

std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix,
                               const JobFilter& jobs) {
  return list_folder(folder, [&](std::string_view name) {
    if (!name.ends_with(suffix)) return false;
    const std::optional<uint64_t> job = job_in(name, suffix);
    return !job || jobs.admits(*job);
  });
}

std::string name_for_job(const std::string& stem, uint64_t job, std::string_view suffix) {
  return std::string(stem).append(format::kJobInName).append(std::to_string(job)).append(suffix);
}

std::map<int, fs::path> snapshots_in(const fs::path& folder) {
  std::map<int, fs::path> snapshots;
  const auto is_snapshot = [](std::string_view name) {
    return name.starts_with(format::kSnapshotFolder);
  };
  for (const fs::path& path : list_folder(folder, is_snapshot)) {
    const auto number =
        format::parse_number(path.filename().native().substr(format::kSnapshotFolder.size()));
    if (number && *number < INT32_MAX) snapshots[static_cast<int>(*number)] = path;
  }
  return snapshots;
}

}  // namespace leakline
