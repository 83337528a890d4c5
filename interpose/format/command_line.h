// Which parts of a command line a trace may hold. Any value can be a token or a password, so only
// the program, its script or module, and the names of options are kept. Nothing here allocates.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace leakline::format {

inline constexpr std::string_view kHiddenValue = "***";

// Takes the words of one command in order.
class CommandReader {
 public:
  // The start of a word, to be followed by kHiddenValue if there was more.
  struct Kept {
    std::string_view text;
    bool is_cut;
  };

  constexpr Kept next(std::string_view word) {
    const size_t length = std::min(length_to_keep(word), word.size());
    previous_ = word;
    return {word.substr(0, length), length < word.size()};
  }

  [[nodiscard]] constexpr bool is_interpreter() const { return interpreter_ != nullptr; }
  [[nodiscard]] constexpr bool is_shell() const { return interpreter_ == &kShell; }
  // Empty if the command has none, as with `python -c`.
  [[nodiscard]] constexpr std::string_view script() const { return script_; }

 private:
  // Each list has a space before and after every item.
  struct Interpreter {
    std::string_view programs;
    std::string_view switches;  // letters that can share a word with the option after them
    std::string_view before_code;
    std::string_view before_value;
    std::string_view before_script;
  };
  static constexpr Interpreter kPython = {" python pypy ", "bBdEiIOPqsSuvx", " -c ", " -W -X ",
                                          " -m "};
  static constexpr Interpreter kShell = {" sh bash dash zsh ksh ", "aefilnuvx", " -c ", " -o -O "};
  static constexpr std::array<Interpreter, 4> kOthers = {{
      {" java scala ", "", "", " -cp -classpath --class-path -p --module-path ",
       " -jar -m --module "},
      {" julia ", "q", " -e -E --eval --print ", " -t -p -L -J "},
      {" perl ruby ", "alnpw", " -e -E ", " -I -r "},
      {" node lua php R Rscript tclsh ", "", " -e -p --eval --print "},
  }};

  enum class Next : uint8_t {
    program,
    option_or_script,
    value,  // of an option of the interpreter's
    code,
    script,
    maybe_script,  // an option that we do not know may have taken a value
    argument,
  };

  static constexpr size_t kAll = std::string_view::npos;
  static constexpr bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
  static constexpr bool is_letter(char letter) {
    return is_lower(letter) || (letter >= 'A' && letter <= 'Z');
  }
  static constexpr bool is_joiner(char letter) {
    return letter == '-' || letter == '_' || letter == '.';
  }
  static constexpr bool is_in_name(char letter) {
    return is_letter(letter) || is_joiner(letter) || (letter >= '0' && letter <= '9');
  }
  static constexpr bool is_name(std::string_view text) {
    constexpr size_t kLongestName = 64;
    return !text.empty() && text.size() <= kLongestName && is_letter(text.front()) &&
           std::ranges::all_of(text, is_in_name);
  }
  static constexpr bool is_path(std::string_view word) {
    return !word.empty() && word.find_first_of("@=:*\n") == kAll;
  }

  static constexpr bool lists(std::string_view list, std::string_view item) {
    if (item.empty() || item.find(' ') != kAll) return false;
    for (size_t at = list.find(item); at != kAll; at = list.find(item, at + 1)) {
      if (list[at - 1] == ' ' && list[at + item.size()] == ' ') return true;
    }
    return false;
  }

  static constexpr bool has_ending_of_script(std::string_view word) {
    return lists(" .py .sh .jl .jar .scala .pl .rb .js .lua .php .R ",
                 word.substr(std::min(word.rfind('.'), word.size())));
  }

  static constexpr const Interpreter* interpreter_of(std::string_view program) {
    std::string_view name = program.substr(program.rfind('/') + 1);
    // A version may follow, as in python3.14t.
    const size_t version = name.find_first_of("0123456789");
    if (name.find_first_not_of("0123456789.dt", version) == kAll) name = name.substr(0, version);
    if (lists(kPython.programs, name)) return &kPython;
    if (lists(kShell.programs, name)) return &kShell;
    const auto* found = std::ranges::find_if(
        kOthers, [&](const Interpreter& other) { return lists(other.programs, name); });
    return found == kOthers.end() ? nullptr : found;
  }

  [[nodiscard]] constexpr bool follows_open_option() const {
    return previous_.starts_with('-') && previous_ != "--" && previous_.find('=') == kAll;
  }

  // A secret can look like an option, or like a script.
  [[nodiscard]] constexpr bool follows_option_for_secret() const {
    const auto is_in_option = [&](std::string_view part) {
      const auto is_alike = [](char found, char wanted) { return (found | ' ') == wanted; };
      return std::search(previous_.begin(), previous_.end(), part.begin(), part.end(), is_alike) !=
             previous_.end();
    };
    return follows_open_option() &&
           std::ranges::any_of(std::array{"auth", "cred", "key", "pass", "pwd", "secret", "token"},
                               is_in_option);
  }

  [[nodiscard]] constexpr size_t length_of_name(std::string_view word) const {
    if (follows_option_for_secret()) return 0;
    if (word == "-" || word == "--") return kAll;
    const size_t equals = word.find('=');
    const std::string_view name = word.substr(0, equals);
    const size_t with_equals = equals == kAll ? kAll : equals + 1;
    if (name.starts_with("--")) return is_name(name.substr(2)) ? with_equals : 0;
    // A Base64 secret can end in `=` signs, so a word is NAME=VALUE only if more follows them.
    const bool has_value = equals != kAll && word.find_first_not_of('=', equals) != kAll;
    if (!name.starts_with('-'))
      return has_value && is_name(name) && !follows_open_option() ? with_equals : 0;
    if (name.size() < 2 || !is_letter(name[1])) return 0;
    // The value of a short option may follow it at once, as in mysql's -pSECRET.
    const bool is_long = has_value && std::ranges::all_of(name.substr(2), [](char letter) {
                           return is_lower(letter) || is_joiner(letter);
                         });
    return is_long ? with_equals : 2;
  }

  // The program that a shell starts first, or the module from which Python imports first.
  [[nodiscard]] constexpr size_t length_of_start(std::string_view code) const {
    constexpr std::string_view kImport = "from ";
    if (!is_shell() && (interpreter_ != &kPython || !code.starts_with(kImport))) return 0;
    const size_t begin = is_shell() ? 0 : kImport.size();
    const std::string_view name = code.substr(begin, code.find(' ', begin) - begin);
    const auto is_plain = [](char letter) { return is_in_name(letter) || letter == '/'; };
    return !name.empty() && std::ranges::all_of(name, is_plain) ? begin + name.size() + 1 : 0;
  }

  constexpr size_t read_interpreters_option(std::string_view word) {
    const auto after = [&](std::string_view option) {
      return lists(interpreter_->before_code, option)     ? Next::code
             : lists(interpreter_->before_value, option)  ? Next::value
             : lists(interpreter_->before_script, option) ? Next::script
                                                          : Next::maybe_script;
    };
    if (word == "--") return kAll;
    if (word.starts_with("--") || after(word) != Next::maybe_script) {
      const std::string_view option = word.substr(0, word.find('='));
      next_ = option == word                ? after(option)
              : after(option) == Next::code ? Next::argument
                                            : Next::option_or_script;
      return word.starts_with("--") ? length_of_name(word) : kAll;
    }
    const size_t last = word.find_first_not_of(interpreter_->switches, 1);
    if (word == "-") next_ = Next::argument;
    if (last == kAll) return kAll;
    const std::array option = {'-', word[last]};
    const Next wanted = after({option.data(), option.size()});
    if (last + 1 == word.size()) {
      next_ = wanted;
      return kAll;
    }
    if (wanted == Next::script) return last + 1 + read_script(word.substr(last + 1));
    // A shell's options take no value in the same word, so the rest are options that we missed.
    if (wanted == Next::code || is_shell()) next_ = Next::argument;
    return last == 1 ? length_of_name(word) : last + 1;
  }

  constexpr size_t read_script(std::string_view word) {
    next_ = Next::argument;
    if (is_path(word) || (has_ending_of_script(word) && word.find("://") == kAll)) script_ = word;
    return script_.size();
  }

  constexpr size_t length_to_keep(std::string_view word) {
    switch (next_) {
      case Next::program:
        interpreter_ = interpreter_of(word);
        next_ = is_interpreter() ? Next::option_or_script : Next::argument;
        return kAll;
      case Next::option_or_script:
        return word.starts_with('-') ? read_interpreters_option(word) : read_script(word);
      case Next::value:
        next_ = Next::option_or_script;
        return 0;
      case Next::code:
        if (word.starts_with('-')) return length_of_name(word);
        next_ = Next::argument;
        return length_of_start(word);
      case Next::script:
        return read_script(word);
      case Next::maybe_script:
        if (is_path(word) && !word.starts_with('-') && !follows_option_for_secret() &&
            has_ending_of_script(word))
          return read_script(word);
        break;
      case Next::argument:
        break;
    }
    return length_of_name(word);
  }

  Next next_ = Next::program;
  const Interpreter* interpreter_ = nullptr;
  std::string_view previous_;
  std::string_view script_;
};

}  // namespace leakline::format
