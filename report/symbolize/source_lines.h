// Quotes lines of the traced program's source files.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "report/model/report.h"

namespace leakline {

class SourceLines {
 public:
  explicit SourceLines(std::string sysroot = {}) : sysroot_(std::move(sysroot)) {}

  // The frame's line, trimmed and printable. Empty unless it is in a readable regular file.
  const std::string& text_of(const Frame& frame);

 private:
  std::string sysroot_;
  std::map<std::pair<std::string, int>, std::string> lines_;
};

}  // namespace leakline
