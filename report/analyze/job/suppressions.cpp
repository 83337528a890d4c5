#include "report/analyze/job/suppressions.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "interpose/format/pattern.h"
#include "report/base/printable.h"
#include "report/base/usage_error.h"

namespace leakline {
namespace {

using format::matches_pattern;

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kLargestFile = 16 << 20;

constexpr std::string_view kBuiltIn = R"(
# libomp registers each process in /dev/shm, and workers that end through _exit leave that behind.
name:__KMP_REGISTERED_LIB_*
# Python's ctypes.util runs this statically linked program.
untraced:^ldconfig$
)";

// PowerShell's `>` and Notepad's "Unicode" write UTF-16, with a byte order mark.
std::string as_utf8(std::string bytes, const std::string& origin) {
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread != 0)
    throw UsageError(printable(origin) + ": cannot read it as UTF-16; save it as UTF-8");
  return text.substr(0, text.size() - room);
}

std::string_view trimmed(std::string_view text) {
  // Besides the usual: DOS's end mark, a no-break space, a zero-width space and a byte order mark.
  constexpr std::array<std::string_view, 8> kBlanks = {
      " ", "\t", "\f", "\v", "\x1a", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

// A `#` inside a word belongs to the pattern, as in {lambda()#1} and Julia's #run#12.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

// Throws std::invalid_argument, saying what is wrong with the line.
Rule parse_rule(std::string_view line) {
  if (line.find('\0') != kNone) throw std::invalid_argument("not text; save the file as UTF-8");
  const size_t colon = line.find(':');
  std::string type;
  for (const unsigned char letter : trimmed(line.substr(0, colon))) {
    type += static_cast<char>(std::tolower(letter));
  }
  Rule rule;
  for (const Kind kind : kKinds) {
    if (type == name_of(kind)) rule.kind = kind;
  }
  if (const auto* reason = std::ranges::find(kReasonNames, type); reason != kReasonNames.end())
    rule.reason = static_cast<Reason>(reason - kReasonNames.begin());
  rule.on_frames = rule.kind || rule.reason || type == "leak" || type == "any";
  rule.on_names = rule.kind || rule.reason || type == "name";
  // `leak:` covers only lost blocks. LeakSanitizer's files often have a rule as wide as
  // leak:python, which hides no growth under LeakSanitizer and so must hide none here.
  rule.is_sanitizers = type == "leak";
  if (rule.is_sanitizers) rule.reason = Reason::lost;
  rule.on_commands = type == "untraced";
  if (colon == kNone || line.substr(colon).starts_with("::") ||
      !(rule.on_frames || rule.on_names || rule.on_commands)) {
    std::string types = "leak, any, name, untraced";
    for (const Kind kind : kKinds) types.append(", ").append(name_of(kind));
    for (const std::string_view reason : kReasonNames) types.append(", ").append(reason);
    throw std::invalid_argument("expected TYPE:PATTERN but found \"" + abridged(line, 60) +
                                "\"; the types are " + types);
  }
  rule.pattern = trimmed(line.substr(colon + 1));
  if (rule.pattern.empty()) throw std::invalid_argument("no pattern after \"" + type + ":\"");
  rule.text = type + ':' + rule.pattern;
  return rule;
}

// train.py:19 is neither line 190 nor a line of pretrain.py.
bool matches_line(std::string_view pattern, const Frame& frame) {
  if (pattern.ends_with('$')) pattern.remove_suffix(1);
  const size_t colon = pattern.rfind(':');
  if (colon == kNone || colon == 0 || frame.line == 0 ||
      pattern.substr(colon + 1) != std::to_string(frame.line))
    return false;
  std::string_view file = pattern.substr(0, colon);
  if (file.starts_with("./")) file.remove_prefix(2);
  const bool is_anchored = file.starts_with('^') || file.starts_with('/') || file.starts_with('*');
  return matches_pattern(std::string(is_anchored ? "" : "/").append(file) + '$', frame.file) ||
         (!is_anchored && matches_pattern(std::string("^").append(file) + '$', frame.file));
}

bool matches_frame(const Rule& rule, const Frame& frame) {
  return matches_line(rule.pattern, frame) || matches_pattern(rule.pattern, frame.function) ||
         matches_pattern(rule.pattern, frame.file) || matches_pattern(rule.pattern, frame.module);
}

}  // namespace

void Suppressions::add_built_in() {
  const size_t before = rules_.size();
  add_text(kBuiltIn, "built-in rules");
  for (size_t i = before; i < rules_.size(); ++i) rules_[i].built_in = true;
}

void Suppressions::add_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  std::array<char, 4096> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) {
    contents.append(block.data(), static_cast<size_t>(file.gcount()));
    if (contents.size() > kLargestFile) {
      throw UsageError(printable(path) + ": too large for a suppressions file");
    }
  }
  if (!file.eof()) {
    const std::string reason = std::generic_category().message(errno);
    throw UsageError(printable(path) + ": cannot read suppressions: " + reason);
  }
  add_text(contents, path);
}

void Suppressions::add_text(std::string_view contents, const std::string& origin) {
  const std::string text = as_utf8(std::string(contents), origin);
  std::string_view rest = text;
  std::vector<Rule> added;
  for (int number = 1; !rest.empty(); ++number) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::string_view line = without_comment(trimmed(rest.substr(0, end)));
    rest.remove_prefix(end);
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
    if (line.empty()) continue;
    const std::string place = printable(origin) + ':' + std::to_string(number);
    try {
      added.push_back(parse_rule(line));
      added.back().origin = place;
    } catch (const std::invalid_argument& error) {
      throw UsageError(place + ": " + error.what());
    }
  }
  rules_.insert(rules_.end(), added.begin(), added.end());
}

std::vector<const Rule*> Suppressions::matches(Kind kind, const std::vector<const Frame*>& stack,
                                               const std::vector<std::string>& names) const {
  std::vector<const Rule*> found;
  for (const Rule& rule : rules_) {
    const auto on_frame = [&](const Frame* frame) { return matches_frame(rule, *frame); };
    const auto on_name = [&](const auto& name) { return matches_pattern(rule.pattern, name); };
    if (rule.kind.value_or(kind) == kind &&
        ((rule.on_frames && std::ranges::any_of(stack, on_frame)) ||
         (rule.on_names && !names.empty() && std::ranges::all_of(names, on_name))))
      found.push_back(&rule);
  }
  return found;
}

const Rule* Suppressions::match_untraced(std::string_view command) const {
  const auto found = std::ranges::find_if(rules_, [&](const Rule& rule) {
    return rule.on_commands && format::matches_command(rule.pattern, command);
  });
  return found == rules_.end() ? nullptr : &*found;
}

bool Suppressions::has_stack_rules() const { return std::ranges::any_of(rules_, &Rule::on_frames); }

}  // namespace leakline
