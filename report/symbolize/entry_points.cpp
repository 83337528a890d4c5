#include "report/symbolize/entry_points.h"

#include <sstream>

#include "interpose/format/ownership.h"
#include "report/base/words.h"
#include "report/knowledge/launchers.h"
#include "report/symbolize/ownership.h"

namespace leakline {
namespace {

std::string first_word(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of("/. ")));
}

// Empty for a file of the standard library's or the user's.
std::string package_of(std::string_view path) {
  return format::contains_any(path, {"/site-packages/", "/dist-packages/"})
             ? first_word(format::installed_name(path))
             : "";
}

// An installer's script imports one function, and exits with its result.
std::string package_of_console_script(const std::string& path) {
  constexpr size_t kLongestScript = 2048;
  std::string package;
  try {
    const std::string text = read_regular_file(path, kLongestScript);
    if (text.size() == kLongestScript || text.find("sys.exit(") == std::string::npos) return "";
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("from ")) package = first_word(line.substr(5));
    }
  } catch (const Unreadable&) {
    return "";
  }
  return package;
}

std::string package_of_command(const std::vector<std::string>& command) {
  if (command.empty() || part_of({.path = command.front()}) != Part::python) return "";
  for (size_t index = 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    if (!word.starts_with('-'))
      return fs::path(word).parent_path().filename() == "bin" ? package_of_console_script(word)
                                                              : package_of(word);
    // Switches can share a word, as in -um, and the first that takes a value ends it.
    const size_t option = word.starts_with("--") ? std::string::npos : word.find_first_of("cmWX");
    if (option == std::string::npos) continue;
    const std::string value = option + 1 < word.size()   ? word.substr(option + 1)
                              : ++index < command.size() ? command[index]
                                                         : "";
    if (word[option] == 'c' || word[option] == 'm')
      return word[option] == 'm' ? first_word(value) : "";
  }
  return "";
}

// The packages whose main() is called straight from the top level of a process's script.
std::set<std::string> packages_with_main(const Stacks& stacks) {
  std::set<std::string> packages;
  for (const StackNode& node : stacks.nodes()) {
    const Source& callee = stacks.sources()[node.source];
    if (callee.language != Language::python || callee.function != "main") continue;
    std::vector<std::string_view> callers;
    for (uint32_t id = node.caller; id != 0 && callers.size() < 2; id = stacks.nodes()[id].caller) {
      const Source& caller = stacks.sources()[stacks.nodes()[id].source];
      if (caller.language == Language::python) callers.emplace_back(caller.function);
    }
    if (callers.size() == 1 && callers.front() == "<module>")
      packages.insert(package_of(callee.path));
  }
  return packages;
}

}  // namespace

std::string rules_for_entry_points(const Trace& trace) {
  std::set<std::string> started = packages_with_main(trace.stacks);
  for (const Image& image : trace.images) started.insert(package_of_command(image.ledger.command));
  std::string rules;
  // Only an installed package needs a rule, which also leaves out `python -m unittest`.
  for (const Source& source : trace.stacks.sources()) {
    const std::string package = package_of(source.path);
    if (package.empty() || is_launcher(package) || started.erase(package) == 0) continue;
    const std::string_view name = format::installed_name(source.path);
    const size_t end = source.path.size() - name.size() + std::min(name.find('/'), name.size());
    rules += format::kOwn + source.path.substr(0, end) + '\n';
  }
  return rules;
}

}  // namespace leakline
