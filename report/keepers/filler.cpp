#include "report/keepers/filler.h"

#include <regex>
#include <sstream>

#include "report/base/files.h"

namespace leakline {

std::set<std::string> users_sources(const HeapWalk& walk) {
  std::set<std::string> files;
  for (const auto& [node, scope] : walk.scopes) {
    if (scope.is_users && walk.graph.nodes[node].is_managed()) files.insert(scope.file);
  }
  return files;
}

std::optional<Frame> find_filler_in_source(const Keeper& keeper, const std::set<std::string>& files,
                                           const std::string& root) {
  constexpr size_t kLargestFile = 1 << 20;
  constexpr size_t kLongestLine = 400;
  std::smatch step;
  const bool is_atexit = keeper.path.front() == "module atexit";
  if (!is_atexit &&
      !std::regex_match(keeper.path.back(), step, std::regex(R"-((?:\.|\[")?(\w+)(?:"\])?)-")))
    return std::nullopt;
  const std::string name = is_atexit ? "atexit" : step.str(1);
  // PyTorch's register_forward_hook fills _forward_hooks, and so on.
  const bool is_hooks = std::regex_match(name, std::regex("_(for|back)ward_(pre_)?hooks"));
  const std::string word = is_hooks ? "register" + name.substr(0, name.size() - 1) : name;
  const std::regex fills(
      R"(^[^#]*\b)" + word +
      (is_atexit ? R"(\.register\()"
       : is_hooks
           ? R"(\()"
           : R"((\.(append|appendleft|extend|insert|add|update|setdefault)\(|\[.*\] *=[^=]| *\+=))"));
  const std::regex starts_function(R"(^( *)(?:async )?def (\w+))");
  std::vector<Frame> found;
  for (const std::string& file : files) {
    std::istringstream lines;
    try {
      lines.str(read_regular_file(root + file, kLargestFile));
    } catch (const Unreadable&) {
      continue;
    }
    std::vector<std::pair<size_t, std::string>> functions;  // with their indents
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
      ++number;
      const size_t indent = line.find_first_not_of(" \t\r");
      if (indent == std::string::npos || line.size() > kLongestLine || line[indent] == '#' ||
          line[indent] == ')')
        continue;
      while (!functions.empty() && functions.back().first >= indent) functions.pop_back();
      if (std::smatch match;
          line.find("def ") != std::string::npos && std::regex_search(line, match, starts_function))
        functions.emplace_back(indent, match[2]);
      if (line.find(word) != std::string::npos && std::regex_search(line, fills))
        found.push_back({.function = functions.empty() ? "<module>" : functions.back().second,
                         .file = file,
                         .line = number,
                         .language = Language::python,
                         .own = true,
                         .source = root.empty() ? "" : line});
    }
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

}  // namespace leakline
