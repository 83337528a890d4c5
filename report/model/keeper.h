// What keeps a growing line's resources alive. It holds names, and never the job's data.
#pragma once

#include "report/knowledge/hints.h"
#include "report/model/frame.h"

namespace leakline {

struct Keeper {
  // A root, such as "train() at train.py:41" or "module data", and the steps from it to the holder.
  std::vector<std::string> path;
  std::string type;
  std::optional<int64_t> length;  // when it was seen
  std::optional<int64_t> bound;   // its maximum length
  bool certain = false;
  std::optional<Frame> grown_at;
  bool is_growth_observed = false;  // or else `grown_at` is a guess from the source
  int64_t copies = 1;          // that hold a part each, as one variable does in several threads
  std::vector<Keeper> others;  // that hold the same things, or the rest of them

  // Equal for two sights of one holder, though its function has moved on to another line.
  [[nodiscard]] std::string identity() const {
    std::string text = type;
    for (const std::string& step : path)
      text += '\n' + step.substr(0, step.find(" at ") == step.npos ? step.npos : step.rfind(':'));
    return text;
  }

  // As identity(), with the filling line. That tells apart holders under two keys of one dict,
  // since a path does not name keys.
  [[nodiscard]] std::string identity_with_filler() const {
    const std::string text = identity();
    return grown_at && text.find("[…]") != std::string::npos
               ? text + '\n' + grown_at->file + ':' + std::to_string(grown_at->line)
               : text;
  }
};

}  // namespace leakline
