// Names a binary's variables and their fields, from its symbols and its DWARF.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace leakline {

struct Variable {
  std::vector<std::string> path;  // such as "registry", ".sessions"
  std::string type;               // of the last of them; empty without DWARF
};

// What lies at `address` in the binary. If that is a pointer, the path goes on at the first of the
// `offsets` in what it points to, and so on. It ends at a template, whose insides are a library's.
std::optional<Variable> find_variable(const std::string& binary, uint64_t address,
                                      const std::vector<uint64_t>& offsets);

}  // namespace leakline
