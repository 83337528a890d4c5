#pragma once

#include <string>
#include <string_view>

namespace leakline {

// The word as a POSIX shell needs it to be typed, so that nothing in it is expanded.
std::string shell_quoted(std::string_view word);

}  // namespace leakline
