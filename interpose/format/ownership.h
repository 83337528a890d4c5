// Which files are the user's own code, by their paths. The report and the pytest plugin share this
// rule.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "interpose/format/command_line.h"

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
  // A project's folder often holds its virtual environment. So a folder matches an installed file
  // only if the pattern reaches down to the folder that the file is imported from.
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
inline constexpr char kOnly = '?';           // a pattern of --only
inline constexpr char kLauncher = '^';       // the pid whose child is the command itself

template <class Visit>
constexpr void for_each_rule(std::string_view rules, Visit visit) {
  while (!rules.empty()) {
    const size_t length = std::min(rules.find('\n'), rules.size());
    if (length > 1) visit(rules.front(), std::string_view(rules.data() + 1, length - 1));
    rules.remove_prefix(std::min(length + 1, rules.size()));
  }
}

// Whether the most specific matching rule says that the code is the user's own. The longest pattern
// wins, and the first one wins a tie. Nothing if no rule matches.
template <class Matches>
constexpr std::optional<bool> ruling(std::string_view rules, Matches is_match) {
  std::optional<bool> is_own;
  size_t longest = 0;
  for_each_rule(rules, [&](char sign, std::string_view pattern) {
    // A package's pattern outranks any folder's, since the package lies inside that folder.
    const size_t length = pattern.size() + (pattern.starts_with('/') ? 0 : 4096);
    if ((sign != kOwn && sign != kNotOwn) || length <= longest || !is_match(pattern)) return;
    longest = length;
    is_own = sign == kOwn;
  });
  return is_own;
}

constexpr std::optional<bool> ruling_on_file(std::string_view rules, std::string_view path) {
  return ruling(rules, [&](std::string_view pattern) { return matches(pattern, path); });
}

// Code that a library writes as the job runs, and then imports or loads.
constexpr bool is_generated_file(std::string_view path) {
  // Inductor's cache can be anywhere. It names a file by a hash, as in ya/cyaejh….py.
  constexpr size_t kHashLetters = 52;
  const size_t start = path.rfind('/') + 1;
  const std::string_view name = path.substr(start, path.find('.', start) - start);
  const bool is_inductors = name.size() == kHashLetters && name.starts_with('c') &&
                            name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == name.npos;
  return is_inductors || contains_any(path, {"/torchinductor_", "/.triton/", "/__triton_launcher.",
                                             "/cuda_utils.so", "/__autograph_generated_file",
                                             "/.pytensor/", "/.cache/keops"});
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
  return !is_runtimes && installed_name(path).empty() && !is_generated_file(path) &&
         !starts_with_any(path, {"/lib/",
                                 "/lib64/",
                                 "/bin/",
                                 "/sbin/",
                                 "/usr/lib",
                                 "/usr/bin/",
                                 "/usr/sbin/",
                                 "/usr/include/",
                                 "/usr/share/",
                                 "/usr/local/lib",
                                 "/usr/local/include/",
                                 "/usr/local/cuda",
                                 "/opt/intel/",
                                 "/opt/rocm",
                                 "/opt/nvidia/",
                                 "/nix/store/",
                                 "/opt/rh/",
                                 "/rustc/",
                                 "/usr/src/rustc-",
                                 "<frozen"}) &&
         !contains_any(path,
                       {"/include/c++/", "/share/julia/", "/.julia/packages/", "/.julia/artifacts/",
                        "/.cargo/registry/", "/.cargo/git/", "/lib/rustlib/", "/.rustup/",
                        "/libexec/gcc/", "/opt/spack/", "/leakline_pytest/", "/leakline_ray/"});
}

// We read no frames of a shell, or of Perl or R, so only its command tells whose code it runs.
constexpr bool runs_own_script(std::string_view rules, const CommandReader& command) {
  if (command.script().empty()) return command.is_interpreter() && !command.is_shell();
  return is_own_file(rules, command.script());
}

}  // namespace leakline::format
