// What the subcommands share: rules, binaries, and where output goes.
#pragma once

#include <functional>

#include "report/analyze/summary/analysis.h"
#include "report/cli/commands.h"
#include "report/render/text.h"
#include "report/watch/look_scheduler.h"

namespace leakline::cli {

class Session {
 public:
  // Reads the suppression files, so that a bad one is found before any command runs.
  explicit Session(const AnalysisOptions& options, bool show_progress = true);

  std::unique_ptr<Job> read(Selection selection);
  // Lists `default_top` sites of each kind, unless the user has said how many.
  Report analyze(Job& job, size_t default_top, const ChooseDetail& choose_detail);

  [[nodiscard]] size_t top_or(size_t default_top) const {
    return options_.top.value_or(default_top);
  }

  [[nodiscard]] const std::string& ownership_rules() const { return ownership_rules_; }
  [[nodiscard]] Judging judging() const {
    return {suppressions_, options_.paths, ownership_rules_, options_.thresholds, options_.only};
  }
  // The rules of the user's files, a line each.
  [[nodiscard]] std::string users_suppressions() const;
  // Equal for sessions that would judge a job alike, and 0 with the default options.
  [[nodiscard]] uint64_t hash_of_judging() const;
  // Whether the user has asked for the values on command lines.
  [[nodiscard]] bool shows_values() const;
  [[nodiscard]] TextStyle style_for(int fd) const;

 private:
  void show_progress(std::string_view binary);

  const AnalysisOptions& options_;
  std::string ownership_rules_;
  Suppressions suppressions_;
  Binaries binaries_;
  int64_t started_ns_ = 0;
  int binaries_read_ = 0;
  bool progress_shown_ = false;
};

// Throws std::runtime_error if anything could not be written. No path, or "-", means stdout.
void write_output(const std::string& path, const std::function<void(std::ostream&)>& write);

void warn_of_deleted_trace(const fs::path& folder);

// Replaces the last such line, if stderr is a terminal.
void show_progress_line(std::string_view text);

// Nothing if the target is a folder.
std::optional<int> pid_in(const std::string& target);
// A trace folder, or the pid of a traced process.
fs::path resolve_target(const std::string& target);

}  // namespace leakline::cli
