// Strings without an allocator. May run in a signal handler.
#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <concepts>
#include <cstdint>
#include <string_view>

namespace leakline {

// Cuts off what does not fit, and remembers that it did.
template <size_t kCapacity>
class Text {
 public:
  constexpr Text() { letters_[0] = '\0'; }
  template <class... Parts>
  explicit Text(const Parts&... parts) : Text() {
    (*this << ... << parts);
  }
  // For variables with static storage, which must be wholly initialised at compile time.
  static constexpr Text zeroed() { return Text(nullptr); }

  Text& operator<<(std::string_view part) {
    const size_t taken = std::min(part.size(), kCapacity - 1 - size_);
    cut_ = cut_ || taken < part.size();
    std::copy_n(part.data(), taken, letters_.data() + size_);
    resize(size_ + taken);
    return *this;
  }
  Text& operator<<(char letter) { return *this << std::string_view(&letter, 1); }
  template <std::integral Number>
  Text& operator<<(Number number) {
    auto magnitude = static_cast<uint64_t>(number);
    if (number < Number{0}) {
      *this << '-';
      magnitude = -magnitude;
    }
    return append_digits(magnitude, 10);
  }
  Text& append_digits(uint64_t number, unsigned base) {
    std::array<char, 20> digits{};
    size_t first = digits.size();
    do {
      digits[--first] = "0123456789abcdef"[number % base];
      number /= base;
    } while (number != 0);
    return *this << std::string_view(digits.data() + first, digits.size() - first);
  }

  // Lets a system call write the text: `fill(buffer, room)` returns the length, or an error.
  template <class Fill>
  bool fill(Fill fill) {
    const long length = fill(letters_.data(), kCapacity - 1);
    resize(length > 0 ? static_cast<size_t>(length) : 0);
    return length > 0;
  }
  void resize(size_t size) {
    size_ = size;
    letters_[size] = '\0';
  }

  [[nodiscard]] const char* c_str() const { return letters_.data(); }
  // The bound always holds. Stating it keeps the compiler from warning of a read past the end.
  [[nodiscard]] std::string_view view() const {
    return {letters_.data(), std::min(size_, kCapacity)};
  }
  operator std::string_view() const { return view(); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool was_cut() const { return cut_; }

 private:
  constexpr explicit Text(std::nullptr_t) : letters_{} {}

  size_t size_ = 0;
  bool cut_ = false;
  std::array<char, kCapacity> letters_;
};

using Path = Text<PATH_MAX>;

// These stand in for substr, which can throw.
constexpr std::string_view before(std::string_view text, size_t position) {
  return {text.data(), std::min(position, text.size())};
}
constexpr std::string_view from(std::string_view text, size_t position) {
  text.remove_prefix(std::min(position, text.size()));
  return text;
}

constexpr std::string_view base_name(std::string_view path) {
  return from(path, path.rfind('/') + 1);
}
constexpr std::string_view folder_of(std::string_view path) {
  return before(path, path.rfind('/'));
}
constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Returns the text up to the next separator, and removes both.
constexpr std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field = before(text, std::ranges::find(text, separator) - text.begin());
  text = from(text, field.size() + 1);
  return field;
}

constexpr std::string_view skip_blanks(std::string_view text) {
  return from(text, text.find_first_not_of(" \t"));
}

constexpr uint64_t parse_hex(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  uint64_t value = 0;
  for (const char digit : text)
    value = value * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
  return value;
}

}  // namespace leakline
