#include "report/render/source.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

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

}  // namespace

const std::string& SourceLines::text_of(const Frame& frame) {
  auto [entry, added] = lines_.try_emplace({frame.file, frame.line});
  if (!added || frame.file.empty() || frame.line <= 0) return entry->second;

  std::optional<std::string> found;
  if (!sysroot_.empty()) found = read_line(sysroot_ + '/' + frame.file, frame.line);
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
