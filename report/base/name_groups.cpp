#include "report/base/name_groups.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace leakline {
namespace {

// mkstemp's suffix has 6 characters, and Python's 8.
constexpr size_t kShortestRandom = 6;
// Fewer names than this that differ in a plain word, such as "train" and "valid", stay apart.
constexpr size_t kFewestAlike = 4;
constexpr char kHole = '\0';  // no path holds it

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Splits a name into words and the single characters between them.
std::vector<std::string_view> parts_of(std::string_view name) {
  std::vector<std::string_view> parts;
  while (!name.empty()) {
    const auto length = static_cast<size_t>(std::ranges::find_if_not(name, is_word) - name.begin());
    parts.push_back(name.substr(0, std::max<size_t>(length, 1)));
    name.remove_prefix(parts.back().size());
  }
  return parts;
}

// The name with a hole for each number.
std::string without_numbers(std::string_view name) {
  std::string key;
  for (const char c : name) {
    if (!is_digit(c)) {
      key += c;
    } else if (key.empty() || key.back() != kHole) {
      key += kHole;
    }
  }
  return key;
}

// What a name shares with those that differ in a random suffix: its folder, its extension and the
// length of the rest. The suffix may hold anything, underscores included.
std::string outline_of(std::string_view name) {
  const size_t stem = name.rfind('/') + 1;
  const size_t dot = name.rfind('.');
  const bool has_extension =
      dot != std::string_view::npos && dot > stem && name.size() - dot <= kShortestRandom;
  const size_t end = has_extension ? dot : name.size();
  if (end - stem < kShortestRandom) return std::string(name);
  // Two characters of the prefix keep unrelated files of the same length apart.
  const size_t prefix = end - stem > 8 ? std::min<size_t>(end - stem - 8, 2) : 0;
  return without_numbers(name.substr(0, stem)).append(name.substr(stem, prefix)) + kHole +
         std::to_string(end - stem).append(name.substr(end));
}

// The name with a hole for each word that may be random, wherever it is.
std::string without_long_words(std::string_view name) {
  std::string key;
  for (const std::string_view part : parts_of(name)) {
    const bool varies = part.size() >= kShortestRandom || std::ranges::any_of(part, is_digit);
    key += varies ? std::string(1, kHole) : std::string(part);
  }
  return key;
}

// What two names or patterns start and end with, around a `*`. It never splits a number or a
// character, and takes in a part of a word only from the front, as in tmp*.
std::string common_ends(std::string_view one, std::string_view two) {
  if (one == two) return std::string(one);
  auto head = static_cast<size_t>(std::ranges::mismatch(one, two).in1 - one.begin());
  const auto inside = [](char c) { return is_digit(c) || c == '*' || (c & 0x80) != 0; };
  while (head > 0 && inside(one[head - 1])) --head;
  auto tail = static_cast<size_t>(
      std::mismatch(one.rbegin(), one.rend() - static_cast<std::ptrdiff_t>(head), two.rbegin(),
                    two.rend() - static_cast<std::ptrdiff_t>(head))
          .first -
      one.rbegin());
  while (tail > 0 && (is_word(one[one.size() - tail]) || inside(one[one.size() - tail]))) --tail;
  return std::string(one.substr(0, head)).append("*").append(one.substr(one.size() - tail));
}

std::string common_pattern(std::string_view one, std::string_view two) {
  // A star belongs to the word that it shortened.
  const auto words = [](std::string_view name) {
    std::vector<std::string_view> joined;
    for (const std::string_view part : parts_of(name)) {
      if (part == "*" && !joined.empty() && is_word(joined.back().back())) {
        joined.back() = {joined.back().data(), joined.back().size() + 1};
      } else {
        joined.push_back(part);
      }
    }
    return joined;
  };
  const std::vector<std::string_view> ones = words(one);
  const std::vector<std::string_view> twos = words(two);
  const auto separator = [](std::string_view part) { return !is_word(part[0]) && part[0] != '*'; };
  const auto aligned = [&](std::string_view a, std::string_view b) {
    return a == b || (!separator(a) && !separator(b));
  };
  if (!std::ranges::equal(ones, twos, aligned)) return common_ends(one, two);
  std::string pattern;
  for (size_t i = 0; i < ones.size(); ++i) pattern += common_ends(ones[i], twos[i]);
  return pattern;
}

using Names = std::vector<std::string_view>;
using Counts = std::map<std::string, int64_t>;

// Counts each set of `fewest` or more different names with one key, and returns the other names.
Names take_groups(const Names& names, std::string (*key_of)(std::string_view), size_t fewest,
                  Counts& counts) {
  std::unordered_map<std::string, Names> buckets;
  for (const std::string_view name : names) buckets[key_of(name)].push_back(name);
  Names rest;
  for (auto& [key, members] : buckets) {
    std::ranges::sort(members);
    Names different = members;
    different.erase(std::unique(different.begin(), different.end()), different.end());
    if (different.size() < fewest) {
      rest.insert(rest.end(), members.begin(), members.end());
      continue;
    }
    std::string pattern(different.front());
    for (const std::string_view name : different) pattern = common_pattern(pattern, name);
    counts[pattern] += static_cast<int64_t>(members.size());
  }
  return rest;
}

bool covers(std::string_view wide, std::string_view narrow) {
  return wide.find('*') != std::string_view::npos && wide != narrow &&
         common_pattern(wide, narrow) == wide;
}

}  // namespace

std::vector<NameGroup> group_names(const std::vector<std::string>& names) {
  Counts counts;
  Names rest = take_groups({names.begin(), names.end()}, without_numbers, 2, counts);
  rest = take_groups(rest, outline_of, kFewestAlike, counts);
  rest = take_groups(rest, without_long_words, kFewestAlike, counts);
  for (const std::string_view name : rest) ++counts[std::string(name)];

  std::vector<NameGroup> groups;
  for (const auto& [pattern, count] : counts) groups.push_back({pattern, count});
  std::ranges::stable_sort(groups, std::greater{}, &NameGroup::count);

  // Random names fall into many small groups by chance, so a large group absorbs the groups that
  // its pattern covers.
  constexpr size_t kWidest = 8;
  for (size_t i = 0; i < std::min(groups.size(), kWidest); ++i) {
    for (NameGroup& other : groups) {
      if (groups[i].count > 0 && covers(groups[i].pattern, other.pattern)) {
        groups[i].count += std::exchange(other.count, 0);
      }
    }
  }
  std::erase_if(groups, [](const NameGroup& group) { return group.count == 0; });
  std::ranges::stable_sort(groups, std::greater{}, &NameGroup::count);
  return groups;
}

}  // namespace leakline
