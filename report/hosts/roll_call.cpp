#include "report/hosts/roll_call.h"

#include <fmt/format.h>

#include "interpose/format/settings.h"
#include "report/base/printable.h"
#include "report/base/words.h"

namespace leakline {
namespace {

constexpr size_t kMostNodes = 100'000;

// Reads "01-03,07]" from the start of the text, and appends each number to each name.
bool append_numbers(std::string_view& text, std::vector<std::string>& names) {
  std::vector<std::string> longer;
  std::vector<std::string> numbers;
  do {
    const size_t before = text.size();
    const auto first = format::take_number(text);
    const size_t width = before - text.size();
    const auto last = format::take_word(text, "-") ? format::take_number(text) : first;
    if (!first || !last || width > 20 || *last < *first || *last - *first >= kMostNodes ||
        (numbers.size() + *last - *first + 1) * names.size() > kMostNodes)
      return false;
    for (uint64_t step = 0; step <= *last - *first; ++step)
      numbers.push_back(fmt::format("{:0{}}", *first + step, width));
  } while (format::take_word(text, ","));
  for (const std::string& name : names) {
    for (const std::string& number : numbers) longer.push_back(name + number);
  }
  names = std::move(longer);
  return format::take_word(text, "]");
}

std::vector<std::string> absent_nodes(const Attendance& attendance) {
  std::set<std::string> absent;
  for (const std::string& list : attendance.slurm_nodes) {
    for (std::string& name : expand_node_list(list)) absent.insert(std::move(name));
  }
  for (const std::string& host : attendance.hosts) {
    absent.erase(host);
    absent.erase(host.substr(0, host.find('.')));
  }
  return {absent.begin(), absent.end()};
}

// "0-7, 12", from the ranks that are there, since the absent ones may be millions.
std::vector<std::string> absent_ranges(int size, std::set<int> seen) {
  std::vector<std::string> ranges;
  seen.erase(seen.lower_bound(size), seen.end());
  seen.insert(size);
  int64_t next = 0;
  for (const int64_t rank : seen) {
    if (rank > next)
      ranges.push_back(rank == next + 1 ? fmt::format("{}", next)
                                        : fmt::format("{}-{}", next, rank - 1));
    next = rank + 1;
  }
  return ranges;
}

}  // namespace

std::vector<std::string> expand_node_list(std::string_view list) {
  constexpr size_t kLongestName = 255;
  std::vector<std::string> all;
  while (!list.empty()) {
    std::vector<std::string> names = {""};
    while (!list.empty() && !format::take_word(list, ",")) {
      const std::string_view plain = list.substr(0, list.find_first_of("[,"));
      if (names.back().size() + plain.size() > kLongestName) return {};
      list.remove_prefix(plain.size());
      for (std::string& name : names) name += plain;
      if (format::take_word(list, "[") && !append_numbers(list, names)) return {};
    }
    if (all.size() + names.size() > kMostNodes) return {};
    if (!names.front().empty()) std::ranges::move(names, std::back_inserter(all));
  }
  return all;
}

bool is_part_of_more(const Attendance& attendance) { return !describe_absent(attendance).empty(); }

std::vector<std::string> describe_absent(const Attendance& attendance) {
  std::vector<std::string> sentences;
  for (const auto& [size, seen] : attendance.launched) {
    const std::vector<std::string> ranges = absent_ranges(size, seen);
    if (!ranges.empty())
      sentences.push_back(fmt::format("there is no trace from {} {} of {}",
                                      size - std::ssize(seen) == 1 ? "rank" : "ranks",
                                      abridged(joined(ranges, ", "), 120), size));
  }
  // mpirun starts its daemons in a step on every node of the allocation, with or without a rank.
  if (sentences.empty() && !attendance.launched.empty()) return sentences;
  if (const std::vector<std::string> nodes = absent_nodes(attendance); !nodes.empty())
    sentences.insert(sentences.begin(),
                     "there is no trace from " + counted(std::ssize(nodes), "node", "nodes") +
                         " of Slurm's step: " + abridged(joined(nodes, ", "), 200));
  return sentences;
}

}  // namespace leakline
