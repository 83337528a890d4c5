// How Ray's processes show.
#pragma once

#include <string_view>

namespace leakline {

inline constexpr std::string_view kRaylet = "raylet";
inline constexpr std::string_view kRayWorkerScript = "/ray/_private/workers/default_worker.py";
// A worker writes this over its command line, followed by what it is running.
inline constexpr std::string_view kRayTitlePrefix = "ray::";

// "ray::Trainer" from "ray::Trainer.step". It is empty for a worker that has nothing to do.
constexpr std::string_view actor_or_task_in(std::string_view title) {
  if (!title.starts_with(kRayTitlePrefix) || title.starts_with("ray::IDLE")) return {};
  const size_t end = title.find_first_of(".(");
  return end != std::string_view::npos && title[end] == '.' ? title.substr(0, end) : title;
}

}  // namespace leakline
