// Makes strings from the traced program safe to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace leakline {

// Valid UTF-8 that cannot drive a terminal, reorder a line or break an XML file. Control characters
// and bytes that are not UTF-8 are spelled out, as \x1b or \u202e. Applying it twice changes
// nothing.
std::string printable(std::string_view text);

// printable(text), cut to `most` columns by an ellipsis in the middle.
std::string abridged(std::string_view text, size_t most);

}  // namespace leakline
