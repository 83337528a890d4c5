// The environment variables and their values, read alike by the library and the command.
// Nothing here allocates.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace leakline::format {

inline constexpr const char* kOutVariable = "LEAKLINE_OUT";
inline constexpr const char* kModeVariable = "LEAKLINE_MODE";
inline constexpr const char* kSampleVariable = "LEAKLINE_SAMPLE";
inline constexpr const char* kSignalVariable = "LEAKLINE_SIGNAL";
inline constexpr const char* kQuietVariable = "LEAKLINE_QUIET";
inline constexpr const char* kLocalVariable = "LEAKLINE_LOCAL";
inline constexpr const char* kPythonObjectsVariable = "LEAKLINE_PYTHON_OBJECTS";
inline constexpr const char* kArgumentsVariable = "LEAKLINE_ARGUMENTS";
// From the command: the rules of ownership.h, by which the library tells a tool from the job.
inline constexpr const char* kRulesVariable = "LEAKLINE_RULES";
// JOB:FIRST:FOLDER, in decimal: the job's id, and hashes of its first process and of its folder.
inline constexpr const char* kJobVariable = "LEAKLINE_JOB";

// Sent with the snapshot signal by `leakline run`, which has taken the snapshot already.
inline constexpr int kForwardedSignalValue = 0x6c6b6c6e;

enum class Mode : uint8_t { automatic, exact, sampled };

constexpr uint64_t hash_text(std::string_view text, uint64_t hash = 0xcbf29ce484222325) {
  for (const char letter : text) hash = (hash ^ static_cast<uint8_t>(letter)) * 0x100000001b3;
  return hash;
}

// Reads the digits at the start of `text` and removes them.
constexpr std::optional<uint64_t> take_number(std::string_view& text) {
  uint64_t value = 0;
  size_t digits = 0;
  for (; digits < text.size() && text[digits] >= '0' && text[digits] <= '9'; ++digits) {
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, text[digits] - '0', &value)) {
      return std::nullopt;
    }
  }
  text.remove_prefix(digits);
  return digits == 0 ? std::nullopt : std::optional(value);
}

constexpr std::optional<uint64_t> parse_number(std::string_view text) {
  const auto value = take_number(text);
  return text.empty() ? value : std::nullopt;
}

// Removes `word` from the start of `text` if it is there, in either case.
constexpr bool take_word(std::string_view& text, std::string_view word) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  if (text.size() < word.size()) return false;
  for (size_t i = 0; i < word.size(); ++i) {
    if (lower(text[i]) != lower(word[i])) return false;
  }
  text.remove_prefix(word.size());
  return true;
}

constexpr bool is_word(std::string_view text, std::string_view word) {
  return take_word(text, word) && text.empty();
}

constexpr std::optional<Mode> parse_mode(std::string_view text) {
  if (is_word(text, "auto")) return Mode::automatic;
  if (is_word(text, "exact")) return Mode::exact;
  if (is_word(text, "sampled")) return Mode::sampled;
  return std::nullopt;
}

constexpr std::optional<bool> parse_switch(std::string_view text) {
  if (text == "1" || is_word(text, "true") || is_word(text, "yes")) return true;
  if (text == "0" || is_word(text, "false") || is_word(text, "no")) return false;
  return std::nullopt;
}

// From 1 byte to 1 GiB, such as 4096, 512K or 2MiB.
constexpr std::optional<uint64_t> parse_interval(std::string_view text) {
  constexpr uint64_t kLargest = uint64_t{1} << 30;
  const uint64_t value = take_number(text).value_or(0);
  int shift = 0;
  for (const auto& [unit, bits] : {std::pair{"K", 10}, {"M", 20}, {"G", 30}}) {
    if (shift == 0 && take_word(text, unit)) shift = bits;
  }
  const bool plain = text.empty() || is_word(text, "B") || (shift != 0 && is_word(text, "iB"));
  if (!plain || value == 0 || value > kLargest >> shift) return std::nullopt;
  return value << shift;
}

// 0 for `none`. Signals that cannot be caught, or that report faults, children or job control,
// are refused: taking one would change the program.
constexpr std::optional<int> parse_signal(std::string_view text) {
  constexpr uint64_t kFirstRealTime = 34;  // glibc keeps 32 and 33
  constexpr uint64_t kLastRealTime = 64;
  if (is_word(text, "none")) return 0;
  uint64_t number = parse_number(text).value_or(0);
  take_word(text, "SIG");
  if (take_word(text, "RTMIN")) {
    const auto step = text.empty() ? 0 : take_word(text, "+") ? parse_number(text) : std::nullopt;
    if (!step || *step > kLastRealTime) return std::nullopt;
    number = kFirstRealTime + *step;
  } else if (take_word(text, "RTMAX")) {
    const auto step = text.empty() ? 0 : take_word(text, "-") ? parse_number(text) : std::nullopt;
    if (!step || *step > kLastRealTime - kFirstRealTime) return std::nullopt;
    number = kLastRealTime - *step;
  }
  if (number >= kFirstRealTime && number <= kLastRealTime) return static_cast<int>(number);
  for (const auto& [name, signal] : {std::pair{"USR1", SIGUSR1},
                                     {"USR2", SIGUSR2},
                                     {"HUP", SIGHUP},
                                     {"INT", SIGINT},
                                     {"QUIT", SIGQUIT},
                                     {"TERM", SIGTERM},
                                     {"ALRM", SIGALRM},
                                     {"VTALRM", SIGVTALRM},
                                     {"PROF", SIGPROF},
                                     {"URG", SIGURG},
                                     {"WINCH", SIGWINCH},
                                     {"IO", SIGIO},
                                     {"PWR", SIGPWR},
                                     {"XCPU", SIGXCPU},
                                     {"STKFLT", SIGSTKFLT}}) {
    if (is_word(text, name) || number == static_cast<uint64_t>(signal)) return signal;
  }
  return std::nullopt;
}

// The releases of gVisor that have no boot id also give a namespace a new inode at every look-up.
inline uint64_t pid_namespace_of(uint64_t boot, uint64_t inode) {
  return boot == hash_text("") ? 0 : inode;
}

}  // namespace leakline::format
