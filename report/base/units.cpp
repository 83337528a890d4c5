#include "report/base/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

namespace leakline {
namespace {

constexpr std::string_view kPrefixes = "KMGTPE";

// The power of two that a suffix such as "MiB" stands for.
std::optional<int> shift_of(std::string_view text) {
  std::string suffix;
  for (const unsigned char letter : text) suffix += static_cast<char>(std::toupper(letter));
  if (suffix.empty() || suffix == "B") return 0;
  const size_t power = kPrefixes.find(suffix[0]);
  const std::string rest = suffix.substr(1);
  if (power == std::string_view::npos || (!rest.empty() && rest != "B" && rest != "IB")) return {};
  return 10 * static_cast<int>(power + 1);
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::string in_two_units(int64_t value, int64_t per, char large, char small) {
  return fmt::format("{}{}{:02}{}", value / per, large, value % per, small);
}

}  // namespace

std::optional<int64_t> parse_size(std::string_view text) {
  const std::string_view whole = take_digits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take_digits(text);
    if (fraction.empty()) return {};
  }
  if (text.size() > 1 && text[0] == ' ') text.remove_prefix(1);
  const std::optional<int> shift = shift_of(text);
  int64_t value = 0;
  if (!shift || (*shift == 0 && !fraction.empty()) ||
      std::from_chars(whole.data(), whole.data() + whole.size(), value).ec != std::errc() ||
      value > (INT64_MAX >> *shift)) {
    return {};
  }
  // Long division from the last digit, which is exact and stays below one unit.
  uint64_t part = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    part = (part + (static_cast<uint64_t>(*digit - '0') << *shift)) / 10;
  }
  return (value << *shift) + static_cast<int64_t>(part);
}

std::optional<double> parse_duration(std::string_view text) {
  static const std::map<std::string_view, double> kUnits = {
      {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
  double seconds = 0;
  for (std::string_view rest = text; !rest.empty();) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(rest.begin(), rest.end(), number, std::chars_format::fixed);
    if (error != std::errc() || std::isdigit(static_cast<unsigned char>(rest.front())) == 0)
      return std::nullopt;
    rest.remove_prefix(end - rest.begin());
    const auto unit = kUnits.find(rest.substr(0, rest.find_first_of("0123456789")));
    if (unit == kUnits.end()) return std::nullopt;
    seconds += number * unit->second;
    rest.remove_prefix(unit->first.size());
  }
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

std::string format_bytes(int64_t bytes) {
  if (bytes > -1024 && bytes < 1024) return std::to_string(bytes) + " B";
  double value = static_cast<double>(bytes) / 1024;
  size_t power = 0;
  for (; std::abs(value) >= 1023.5; ++power) value /= 1024;
  std::string text = fmt::format("{:.{}f}", value, std::abs(value) < 100 ? 1 : 0);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text + ' ' + kPrefixes[power] + "iB";
}

std::string format_count(int64_t count) {
  std::string text = std::to_string(count);
  const size_t sign = count < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string format_duration(double seconds) {
  if (std::isnan(seconds)) return "?";
  seconds = std::clamp(seconds, 0.0, 1e15);
  if (seconds < 0.9995) return fmt::format("{:.0f}ms", seconds * 1000);
  if (seconds < 9.95) return fmt::format("{:.1f}s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return std::to_string(whole) + "s";
  if (whole < 3600) return in_two_units(whole, 60, 'm', 's');
  if (whole < 86400) return in_two_units(whole / 60, 60, 'h', 'm');
  return in_two_units(whole / 3600, 24, 'd', 'h');
}

}  // namespace leakline
