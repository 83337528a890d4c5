#include "report/base/words.h"

#include "report/base/units.h"

namespace leakline {

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) text.append(text.empty() ? "" : separator).append(part);
  }
  return text;
}

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return format_count(count).append(" ").append(count == 1 || count == -1 ? one : many);
}

}  // namespace leakline
