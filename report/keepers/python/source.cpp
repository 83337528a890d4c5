#include "report/keepers/python/source.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace leakline {
namespace {

constexpr auto kPythonKeywords = std::to_array<std::string_view>(
    {"and",  "as",     "assert", "async",  "await", "class",  "def",  "del", "elif",
     "else", "except", "for",    "from",   "if",    "import", "in",   "is",  "lambda",
     "not",  "or",     "raise",  "return", "while", "with",   "yield"});

bool is_part_of_word(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
}

class SourceScanner {
 public:
  explicit SourceScanner(std::string_view source) : rest_(source) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  }

  std::vector<Statement> scan() {
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (next == '#') {
        take(rest_.find('\n'));
      } else if (next == '\n' || next == '\\') {
        end_line();
      } else if (std::isspace(static_cast<unsigned char>(next)) != 0) {
        indent_ += take(1).size();
      } else {
        scan_token(next);
      }
    }
    end_statement();
    return std::move(statements_);
  }

 private:
  // What has been read of an expression such as `a.b(1).c`.
  struct Chain {
    std::string callee;
    std::string method;
    bool is_whole_name = true;
  };

  struct Bracket {
    Chain before;
    std::optional<size_t> call;  // the innermost call whose arguments it holds
  };

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  void end_line() {
    if (rest_.front() == '\\') {
      take(rest_.starts_with("\\\r\n") ? 3 : 2);
      return;
    }
    take(1);
    if (brackets_.empty()) end_statement();
  }

  void end_statement() {
    if (current_.first_line != 0) statements_.push_back(std::exchange(current_, {}));
    chain_ = {};
    indent_ = 0;
    follows_dot_ = defines_ = false;
  }

  [[nodiscard]] std::optional<size_t> innermost_call() const {
    return brackets_.empty() ? std::nullopt : brackets_.back().call;
  }

  void note_new_argument() {
    if (const auto call = innermost_call()) current_.calls[*call].has_new_argument = true;
  }

  void scan_token(char next) {
    if (current_.first_line == 0) {
      while (!functions_.empty() && functions_.back().first >= indent_) functions_.pop_back();
      current_ = {.first_line = line_,
                  .function = functions_.empty() ? 0 : functions_.back().second};
      statement_indent_ = indent_;
    }
    const bool followed_dot = std::exchange(follows_dot_, next == '.');
    if (is_part_of_word(next)) {
      scan_word(followed_dot);
    } else if (next == '"' || next == '\'') {
      scan_string(next);
    } else {
      scan_mark(take(1).front());
    }
    current_.last_line = line_;
  }

  void scan_word(bool follows_dot) {
    const std::string word(take(std::ranges::find_if_not(rest_, is_part_of_word) - rest_.begin()));
    if (follows_dot) {
      if (!chain_.is_whole_name) chain_.method = word;
      if (chain_.is_whole_name && !chain_.callee.empty()) chain_.callee += '.' + word;
      return;
    }
    chain_ = {};
    if (word == "def") functions_.emplace_back(statement_indent_, line_);
    if (word == "def") current_.function = line_;
    current_.returns |= word == "return" || word == "yield" || word == "lambda";
    const bool is_defined = std::exchange(defines_, word == "def" || word == "class");
    if (is_defined && current_.function >= current_.first_line) current_.defines = word;
    const std::string_view after =
        rest_.substr(std::min(rest_.find_first_not_of(' '), rest_.size()));
    const bool is_assigned =
        after.starts_with('=') && !after.starts_with("==") && current_.defines.empty();
    // A string's prefix, as in f"…", reads as a word.
    const bool is_prefix = rest_.starts_with('"') || rest_.starts_with('\'');
    if (is_prefix) note_new_argument();
    if (is_defined || is_assigned || is_prefix || std::isdigit(word.front() & 0xff) != 0 ||
        std::ranges::count(kPythonKeywords, word) != 0)
      return;
    chain_.callee = word;
    const auto call = innermost_call();
    (call ? current_.calls[*call].names : current_.names).insert(word);
  }

  void scan_string(char quote) {
    const std::string end(rest_.starts_with(std::string(3, quote)) ? 3 : 1, quote);
    take(end.size());
    while (!rest_.empty() && !rest_.starts_with(end) && (end.size() == 3 || rest_.front() != '\n'))
      take(rest_.starts_with("\\\r\n") ? 3 : rest_.front() == '\\' ? 2 : 1);
    if (rest_.starts_with(end)) take(end.size());
    chain_ = {};
  }

  void scan_mark(char mark) {
    if (mark == '.') return;
    Chain before = std::exchange(chain_, {});
    if (mark == ')' || mark == ']' || mark == '}') {
      if (brackets_.empty()) return;
      chain_ = {std::move(brackets_.back().before.callee), "", false};
      brackets_.pop_back();
      return;
    }
    // After a value, a star multiplies. Before one, it unpacks.
    if (mark != ',' && mark != '=' &&
        (mark != '*' || !before.callee.empty() || !before.is_whole_name))
      note_new_argument();
    if (mark != '(' && mark != '[' && mark != '{') return;
    std::optional<size_t> call = innermost_call();
    if (mark == '(' && !before.callee.empty()) {
      call = current_.calls.size();
      current_.calls.push_back({line_, before.callee, before.method});
    }
    brackets_.push_back({std::move(before), call});
  }

  std::string_view rest_;
  int line_ = 1;
  size_t indent_ = 0;  // the blanks since the last statement
  size_t statement_indent_ = 0;
  bool follows_dot_ = false;
  bool defines_ = false;  // the next word is the name of a function or a class
  Chain chain_;
  std::vector<Bracket> brackets_;
  std::vector<std::pair<size_t, int>> functions_;  // the indent and the line of each open `def`
  Statement current_;
  std::vector<Statement> statements_;
};

}  // namespace

std::vector<Statement> parse_statements(std::string_view source) {
  return SourceScanner(source).scan();
}

const Statement* statement_at(const std::vector<Statement>& statements, int line) {
  const auto found = std::ranges::lower_bound(statements, line, {}, &Statement::last_line);
  return found != statements.end() && found->first_line <= line ? &*found : nullptr;
}

}  // namespace leakline
