// How a job's processes know that they belong together, through kJobVariable.
#pragma once

#include "interpose/format/settings.h"

namespace leakline::format {

struct Job {
  uint64_t id = 0;
  uint64_t first_process = 0;  // prints the report at exit; 0 under the command, which does that
  uint64_t folder = 0;         // a process that is told of another folder starts a job of its own
};

constexpr std::optional<Job> parse_job(std::string_view text) {
  const auto id = take_number(text);
  const auto first = take_word(text, ":") ? take_number(text) : std::nullopt;
  const auto folder = take_word(text, ":") ? parse_number(text) : std::nullopt;
  if (!id || !first || !folder) return std::nullopt;
  return Job{*id, *first, *folder};
}

}  // namespace leakline::format
