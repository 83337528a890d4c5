// Which files are the user's own code, by their paths. The report and the pytest plugin share this
// rule.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace leakline::format {

using Words = std::initializer_list<std::string_view>;

constexpr bool starts_with_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.starts_with(word); });
}

constexpr bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return text.find(word) != text.npos; });
}

// What follows the folder that Python imports it from, as in "torch/nn/init.py". Empty for a file
// that is not installed in one.
constexpr std::string_view installed_name(std::string_view path) {
  for (const std::string_view folder :
       {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"}) {
    const size_t at = path.rfind(folder);
    const size_t slash = at == path.npos ? at : path.find('/', at + folder.size() - 1);
    if (slash != path.npos) return {path.begin() + slash + 1, path.end()};
  }
  return {};
}

// Whether `text` is `first`, or goes on after it with one of `separators`.
constexpr bool leads(std::string_view first, std::string_view text, std::string_view separators) {
  return text.starts_with(first) &&
         (text.size() == first.size() || separators.find(text[first.size()]) != separators.npos);
}

// A pattern is an absolute path, or else a package such as "acme.train" or a file's name.
constexpr bool matches(std::string_view pattern, std::string_view path) {
  const std::string_view installed = installed_name(path);
  // A project's folder often holds its virtual environment.
  if (pattern.starts_with('/'))
    return leads(pattern, path, "/") &&
           pattern.size() + installed.size() + 1 >= (installed.empty() ? 0 : path.size());
  const auto starts_package = [&](std::string_view rest) {
    const auto is_alike = [](char wanted, char found) {
      return wanted == found || (wanted == '.' && found == '/');
    };
    return rest.size() >= pattern.size() &&
           std::equal(pattern.begin(), pattern.end(), rest.begin(), is_alike) &&
           (rest.size() == pattern.size() || rest[pattern.size()] == '/' ||
            rest[pattern.size()] == '.');
  };
  if (!installed.empty()) return starts_package(installed);
  for (size_t slash = path.find('/'); slash != path.npos; slash = path.find('/', slash + 1)) {
    if (starts_package({path.begin() + slash + 1, path.end()})) return true;
  }
  return starts_package(path);
}

// Rules are lines of text. Each starts with one of these, and goes on with a pattern or a folder.
inline constexpr char kOwn = '+';
inline constexpr char kNotOwn = '-';
inline constexpr char kRuntimePrefix = '=';  // an interpreter or an environment is installed there

template <class Visit>
constexpr void for_each_rule(std::string_view rules, Visit visit) {
  while (!rules.empty()) {
    const size_t length = std::min(rules.find('\n'), rules.size());
    if (length > 1) visit(rules.front(), std::string_view(rules.data() + 1, length - 1));
    rules.remove_prefix(std::min(length + 1, rules.size()));
  }
}

// The word of the pattern that says the most, and of equals the first. Nothing if none matches.
template <class Matches>
constexpr std::optional<bool> ruling(std::string_view rules, Matches is_match) {
  std::optional<bool> is_own;
  size_t longest = 0;
  for_each_rule(rules, [&](char sign, std::string_view pattern) {
    // A package lies inside any folder that also matches.
    const size_t length = pattern.size() + (pattern.starts_with('/') ? 0 : 4096);
    if (sign == kRuntimePrefix || length <= longest || !is_match(pattern)) return;
    longest = length;
    is_own = sign == kOwn;
  });
  return is_own;
}

constexpr std::optional<bool> ruling_on_file(std::string_view rules, std::string_view path) {
  return ruling(rules, [&](std::string_view pattern) { return matches(pattern, path); });
}

constexpr bool is_own_file(std::string_view rules, std::string_view path) {
  if (const std::optional<bool> is_own = ruling_on_file(rules, path)) return *is_own;
  bool is_runtimes = false;
  for_each_rule(rules, [&](char sign, std::string_view prefix) {
    is_runtimes =
        is_runtimes ||
        (sign == kRuntimePrefix && path.starts_with(prefix) &&
         starts_with_any({path.begin() + prefix.size(), path.end()},
                         {"/bin/", "/lib/", "/lib64/", "/libexec/", "/include/", "/share/"}));
  });
  return !is_runtimes && installed_name(path).empty() &&
         !starts_with_any(
             path, {"/lib/", "/lib64/", "/bin/", "/sbin/", "/usr/lib", "/usr/bin/", "/usr/sbin/",
                    "/usr/include/", "/usr/share/", "/usr/local/lib", "/usr/local/include/",
                    "/usr/local/cuda", "/opt/intel/", "/opt/rocm", "/opt/nvidia/", "/nix/store/",
                    "/rustc/", "/usr/src/rustc-", "<frozen"}) &&
         !contains_any(path, {"/include/c++/", "/share/julia/", "/.julia/packages/",
                              "/.julia/artifacts/", "/.cargo/registry/", "/.cargo/git/",
                              "/lib/rustlib/", "/opt/spack/", "/leakline_pytest/"});
}

}  // namespace leakline::format
