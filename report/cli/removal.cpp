#include "report/cli/removal.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <map>
#include <span>

#include "interpose/format/settings.h"
#include "interpose/format/shell_word.h"
#include "interpose/format/terms.h"
#include "report/base/files.h"
#include "report/base/printable.h"
#include "report/base/shell.h"
#include "report/trace/live.h"

namespace leakline::cli {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMostInOneCommand = 8;

// One way to remove objects, on one machine.
struct Remover {
  std::string guard;  // keeps the command from running on any other machine
  bool is_system_v;
  auto operator<=>(const Remover&) const = default;

  [[nodiscard]] std::string from_list() const {
    return is_system_v ? "xargs -0 -n 1 ipcrm -m" : "xargs -0 rm -f --";
  }
};

bool is_printable(const std::string& text) { return printable(text) == text; }

// A name may have passed to someone else's file since the job ended, or mean another one here.
bool is_the_same_here(const Leftover& leftover) {
  if (leftover.device == format::kSystemVDevice) return leftover.shares_our_ids;
  struct stat status {};
  return lstat(leftover.path.c_str(), &status) == 0 && status.st_dev == leftover.device &&
         status.st_ino == leftover.inode;
}

// Traces are untrusted, so a path elsewhere gets no command.
bool is_in_dev_shm(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored).native().starts_with("/dev/shm/");
}

std::map<Remover, Names> sort_out(const std::vector<Leftover>& leftovers) {
  const std::string here = own_host();
  std::map<Remover, Names> groups;
  for (const Leftover& leftover : leftovers) {
    Remover remover{"", leftover.device == format::kSystemVDevice};
    if (!remover.is_system_v && !is_in_dev_shm(leftover.path)) continue;
    if (!is_the_same_here(leftover)) {
      if (leftover.host == here || !is_printable(leftover.host)) continue;
      remover.guard =
          fmt::format(R"sh(test "$(uname -n)" = {} && )sh", shell_quoted(leftover.host));
    }
    groups[remover].push_back(remover.is_system_v ? std::to_string(leftover.inode) : leftover.path);
  }
  return groups;
}

std::string command_naming(std::span<const std::string> names, const Remover& remover) {
  std::string words;
  if (std::ranges::all_of(names, is_printable)) {
    for (const std::string& name : names)
      words += (remover.is_system_v ? " -m " : " ") + shell_quoted(name);
    return remover.guard + (remover.is_system_v ? "ipcrm" : "rm") + words;
  }
  // The report would show such a name with escapes, which printf can turn back.
  for (const std::string& name : names) {
    for (const char letter : name + '\0') {
      words += format::is_plain_in_shell(letter)
                   ? std::string(1, letter)
                   : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
    }
  }
  return fmt::format("{}printf '{}' | {}", remover.guard, words, remover.from_list());
}

// Nothing if the list cannot be saved. Its file is named after its contents, so a command that was
// printed earlier keeps its meaning.
std::optional<std::string> command_with_list(const Names& names, const Remover& remover,
                                             const fs::path& folder) {
  std::string list;
  for (const std::string& name : names) list += name + '\0';
  const fs::path path =
      fs::absolute(folder / fmt::format("left-behind-{:016x}.list", format::hash_text(list)));
  if (!is_printable(path)) return std::nullopt;
  try {
    write_whole_file(path, list, true);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  return remover.guard + remover.from_list() + " < " + shell_quoted(path.native());
}

}  // namespace

void advise_on_removal(Report& report) {
  for (Finding& finding : report.findings) {
    for (const auto& [remover, names] : sort_out(finding.leftovers)) {
      const auto with_list = names.size() > kMostInOneCommand
                                 ? command_with_list(names, remover, report.folders.front())
                                 : std::nullopt;
      if (with_list) finding.removal.push_back(*with_list);
      for (size_t first = 0; !with_list && first < names.size(); first += kMostInOneCommand) {
        const size_t count = std::min(kMostInOneCommand, names.size() - first);
        finding.removal.push_back(command_naming(std::span(names).subspan(first, count), remover));
      }
    }
  }
}

}  // namespace leakline::cli
