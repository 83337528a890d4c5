#include "report/symbolize/packages.h"

#include <sys/stat.h>

#include "interpose/format/ownership.h"

namespace leakline {
namespace {

// With a line break at each end and no carriage returns. Empty if it cannot be read.
std::string lines_of_metadata(const fs::path& path) {
  constexpr size_t kLargest = 16 << 20;
  try {
    std::string text = '\n' + read_regular_file(path, kLargest) + '\n';
    std::erase(text, '\r');
    return text;
  } catch (const Unreadable&) {
    return "";
  }
}

std::string header_of(const std::string& metadata, const std::string& name) {
  const size_t at = metadata.find('\n' + name + ": ");
  if (at == std::string::npos) return "";
  const size_t begin = at + name.size() + 3;
  return metadata.substr(begin, metadata.find('\n', begin) - begin);
}

// As PEP 503 has it.
std::string normalised(std::string_view name) {
  std::string out;
  for (const unsigned char letter : name) {
    const bool is_separator = letter == '-' || letter == '_' || letter == '.';
    if (!is_separator || !out.ends_with('-'))
      out += is_separator ? '-' : static_cast<char>(std::tolower(letter));
  }
  return out;
}

// Those that are named after the module come first, which mostly saves reading the others.
std::vector<fs::path> metadata_folders(const fs::path& site, const std::string& module) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator entry(site, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path suffix = entry->path().extension();
    if (suffix == ".dist-info" || suffix == ".egg-info") folders.push_back(entry->path());
  }
  std::ranges::sort(folders, {}, [start = normalised(module)](const fs::path& folder) {
    return std::pair(!normalised(folder.filename().native()).starts_with(start), folder);
  });
  return folders;
}

bool was_installed_before(const fs::path& metadata, int64_t unix_ns) {
  struct stat status {};
  return stat(metadata.c_str(), &status) == 0 &&
         status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec <= unix_ns;
}

}  // namespace

const Package& Packages::of(const std::string& file) {
  const auto known = known_.find(file);
  return known != known_.end() ? known->second : known_[file] = look_up(file);
}

Package Packages::look_up(const std::string& file) const {
  const std::string path = fs::path(file).lexically_normal();
  const std::string inside(format::installed_name(path));
  const std::string site = path.substr(0, path.size() - inside.size());
  if (inside.empty() && !path.starts_with("<frozen")) return {};
  if (!site.ends_with("-packages/")) return {"cpython", "", true};
  const std::string module = inside.substr(0, inside.find_first_of("/."));
  for (const fs::path& folder : metadata_folders(site, module)) {
    // Debian's packages have no RECORD of their files.
    const std::string record = lines_of_metadata(folder / "RECORD");
    if (record.empty() ? lines_of_metadata(folder / "top_level.txt").find('\n' + module + '\n') ==
                             std::string::npos
                       : record.find('\n' + inside + ',') == std::string::npos)
      continue;
    const std::string metadata =
        lines_of_metadata(folder / (folder.extension() == ".egg-info" ? "PKG-INFO" : "METADATA"));
    const std::string name = header_of(metadata, "Name");
    const bool is_the_jobs = started_unix_ns_ && was_installed_before(folder, *started_unix_ns_);
    return {normalised(name.empty() ? module : name),
            is_the_jobs ? header_of(metadata, "Version") : "",
            record.empty() || record.find(".so,") != std::string::npos};
  }
  return {normalised(module), "", true};
}

}  // namespace leakline
