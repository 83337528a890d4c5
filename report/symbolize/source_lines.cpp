#include "report/symbolize/source_lines.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

#include "report/base/files.h"
#include "report/base/printable.h"

namespace leakline {
namespace {

constexpr uintmax_t kLargestSource = 32 << 20;

std::optional<std::string> read_line(const std::string& path, int number) {
  // The path comes from the trace. Opening a FIFO or a device could block, and so could reading one
  // of the kernel's files, which have no size. file_size fails on all but regular files.
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error || size == 0 || size > kLargestSource) return {};
  std::ifstream file(path, std::ios::binary);
  for (int i = 1; i < number && file; ++i) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  std::string line;
  if (!std::getline(file, line)) return {};
  return line;
}

// A class file names its source without a folder. Build tools keep it under the folders of its
// package, so we try those from the current folder and from each module's in it.
std::vector<fs::path> places_of_jvm_source(const Frame& frame) {
  std::string package = frame.function;
  std::ranges::replace(package, '.', '/');
  const fs::path in_package =
      fs::path(package).parent_path().parent_path().relative_path() / frame.file;
  std::vector<fs::path> modules = {"."};
  std::error_code error;
  for (fs::directory_iterator entry(".", error);
       !error && entry != fs::directory_iterator() && modules.size() < 256; entry.increment(error))
    modules.push_back(entry->path());
  std::vector<fs::path> places;
  for (const fs::path& module : modules) {
    for (const char* root : {"", "src", "src/main/java", "src/main/scala", "src/main/kotlin",
                             "src/test/java", "src/test/scala"}) {
      for (const fs::path& name : {in_package, fs::path(frame.file)}) {
        if (!fs::is_regular_file(module / root / name, error)) continue;
        places.push_back(fs::weakly_canonical(module / root / name, error));
        break;
      }
    }
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

}  // namespace

const std::string& SourceLines::text_of(const Frame& frame) {
  auto [entry, added] = lines_.try_emplace({frame.file, frame.line});
  if (!added || frame.file.empty() || frame.line <= 0) return entry->second;

  std::optional<std::string> found;
  if (!frame.source.empty()) {
    found = frame.source;
  } else if (frame.language == Language::jvm && frame.own) {
    // Of two files that could be meant, we would rather quote neither.
    if (const auto places = places_of_jvm_source(frame); places.size() == 1)
      found = read_line(places.front(), frame.line);
  }
  if (!found && !sysroot_.empty()) found = read_line(sysroot_ + '/' + frame.file, frame.line);
  if (!found) found = read_line(frame.file, frame.line);
  std::string line = found.value_or("");
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  std::ranges::replace(line, '\t', ' ');
  line.erase(line.find_last_not_of(" \r") + 1);
  line.erase(0, line.find_first_not_of(' '));
  entry->second = abridged(line, 100);
  return entry->second;
}

}  // namespace leakline
