#include "report/symbolize/demangle.h"

#include <cxxabi.h>

#include <array>
#include <memory>

namespace leakline {
namespace {

// Rust's older mangling is C++'s, with a hash for the last name and escapes for punctuation.
std::string without_rust_marks(std::string name) {
  constexpr size_t kHashDigits = 16;
  const size_t hash = name.rfind("::h");
  if (hash == std::string::npos || name.size() - hash != 3 + kHashDigits ||
      name.find_first_not_of("0123456789abcdef", hash + 3) != std::string::npos)
    return name;
  name.erase(hash);
  if (name.starts_with("_$")) name.erase(0, 1);
  constexpr auto kEscapes =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"::_$", "::$"},
                                                                    {"..", "::"},
                                                                    {"$LT$", "<"},
                                                                    {"$GT$", ">"},
                                                                    {"$LP$", "("},
                                                                    {"$RP$", ")"},
                                                                    {"$C$", ","},
                                                                    {"$RF$", "&"},
                                                                    {"$BP$", "*"},
                                                                    {"$u20$", " "},
                                                                    {"$u27$", "'"},
                                                                    {"$u2b$", "+"},
                                                                    {"$u3b$", ";"},
                                                                    {"$u3d$", "="},
                                                                    {"$u5b$", "["},
                                                                    {"$u5d$", "]"},
                                                                    {"$u7b$", "{"},
                                                                    {"$u7d$", "}"}});
  for (const auto& [escape, text] : kEscapes) {
    for (size_t at = name.find(escape); at != std::string::npos;
         at = name.find(escape, at + text.size()))
      name.replace(at, escape.size(), text);
  }
  return name;
}

}  // namespace

std::string demangled(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@')));
  if (!name.starts_with("_Z")) return name;
  name.erase(std::min(name.find(".llvm."), name.size()));
  const std::unique_ptr<char, decltype(&free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  const std::string_view result = text ? text.get() : name.c_str();
  return without_rust_marks(std::string(result.substr(0, result.find(" [clone "))));
}

}  // namespace leakline
