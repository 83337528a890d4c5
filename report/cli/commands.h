// The subcommands. Each returns the exit status, or throws.
// main.cpp fills in their options, so that only it compiles the option parser.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline::cli {

inline constexpr int kWrongUsage = 2;
inline constexpr int kCannotJudge = 3;

struct AnalysisOptions {
  std::vector<std::string> suppression_files;
  bool no_built_in_suppressions = false;
  Thresholds thresholds;
  SearchPaths paths;
  std::vector<std::string> own;
  std::vector<std::string> not_own;
  bool debuginfod = false;
  std::vector<std::string> only;
  bool arguments = false;
  std::optional<size_t> top;
  bool verbose = false;
};

struct LaunchOptions {
  std::string folder;
  std::string mode;
  bool python_objects = false;
  bool pytest = false;
  bool ray = false;
  std::string keepers;  // "on", "off", or empty for on
  std::vector<std::string> command;
};

struct AlertOptions {
  std::string metrics;
  std::optional<std::string> listen;
  std::string on_leak;
  std::optional<std::string> summary_file;
  // The subcommand sets these.
  bool may_have_other_hosts = false;
  bool may_have_predecessor = false;
  bool follows_ray = false;
};

struct RayNodeOptions {
  fs::path folder;
  uint64_t job = 0;
};

struct ReportOptions {
  Selection selection;
  std::string format = "text";
  std::string output;
  std::optional<Kind> kind;
};

struct CheckOptions {
  std::vector<fs::path> folders;
  std::string junit;
  std::string baseline;
  std::vector<std::string> limits;
  std::vector<std::string> peak_limits;
  std::vector<std::string> fail_on;
  std::optional<std::string> horizon;
};

struct DiffOptions {
  std::string before;
  std::string after;
  std::string format = "text";
  std::string output;
};

struct WhyOptions {
  double seconds = 30;
  std::string format = "text";
};

int diff(const DiffOptions& options, AnalysisOptions analysis);
int run(const LaunchOptions& launch, AlertOptions alerts, const AnalysisOptions& analysis);
int report(const ReportOptions& options, const AnalysisOptions& analysis);
int snapshot(const std::string& target);
int check(const CheckOptions& options, LaunchOptions launch, const AnalysisOptions& analysis);
int why(const std::string& target, const WhyOptions& options, const AnalysisOptions& analysis);
int watch(const std::string& target, const std::string& keepers, AlertOptions alerts,
          const AnalysisOptions& analysis);
int ray_node(const RayNodeOptions& options, const std::string& keepers,
             const AnalysisOptions& analysis);
int top(const std::string& target, double interval, const AnalysisOptions& analysis);

}  // namespace leakline::cli
