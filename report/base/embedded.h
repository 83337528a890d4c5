// Files that the build copies into the command, so that an install is two files.
#pragma once

#include <map>
#include <string_view>

namespace leakline {

// The contents of each, by its path under report/.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace leakline
