// Files that the build copies into the command, so that an install is two files.
#pragma once

#include <string_view>

namespace leakline {

// By its path under report/. Throws std::out_of_range if there is none.
std::string_view embedded_file(std::string_view path);

}  // namespace leakline
