// A line's series as JSON, in whole numbers.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/analyze/verdicts/line_growth.h"

namespace leakline {

inline nlohmann::json json_of(const LineSeries& line) {
  const auto whole = [](const std::vector<double>& values) {
    return std::vector<int64_t>(values.begin(), values.end());
  };
  nlohmann::json anonymous = nlohmann::json::array();
  for (const Point& pulse : line.anonymous)
    anonymous.push_back({std::llround(pulse.seconds * 1000), std::llround(pulse.value / 1024)});
  return {{"kind", index_of(line.kind)},
          {"flags", line.flags},
          {"is_users", line.is_users},
          {"is_one_stack", line.is_one_stack},
          {"seconds", line.bytes.seconds},
          {"noise", std::llround(line.bytes.noise)},
          {"count", whole(line.count.floors)},
          {"bytes", whole(line.bytes.floors)},
          {"acquired", whole(line.bytes.acquired)},
          {"process_bytes", std::llround(line.process_bytes)},
          {"anonymous_kib_by_ms", anonymous}};
}

inline LineSeries series_from(const nlohmann::json& json) {
  LineSeries line{.kind = kKinds.at(json["kind"]),
                  .flags = json["flags"],
                  .is_users = json["is_users"],
                  .is_one_stack = json.value("is_one_stack", true),
                  .count = {json["count"], json["seconds"], 0, json["acquired"]},
                  .bytes = {json["bytes"], json["seconds"], json["noise"], json["acquired"]},
                  .process_bytes = json["process_bytes"]};
  for (const nlohmann::json& pulse : json["anonymous_kib_by_ms"])
    line.anonymous.push_back({pulse[0].get<double>() / 1000, pulse[1].get<double>() * 1024});
  return line;
}

}  // namespace leakline
