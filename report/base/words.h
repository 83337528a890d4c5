// Small helpers for sentences.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace leakline {

// Leaves out the empty parts.
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
// "1 process", "3 processes".
std::string counted(int64_t count, std::string_view one, std::string_view many);

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace leakline
