#include "report/cli/ray_plugin.h"

#include <nlohmann/json.hpp>

#include "interpose/format/ownership.h"
#include "interpose/format/settings.h"
#include "report/base/usage_error.h"
#include "report/cli/job_environment.h"

namespace leakline::cli {
namespace {

// The nodes judge their workers as the user has asked us to judge the job.
std::vector<std::string> options_for_nodes(const LaunchOptions& options, const Session& session) {
  const Judging judging = session.judging();
  std::vector<std::string> words = {"--min-count=" + std::to_string(judging.thresholds.count)};
  if (judging.thresholds.is_chosen)
    words.push_back("--min-bytes=" + std::to_string(judging.thresholds.bytes));
  if (!options.keepers.empty()) words.push_back("--keepers=" + options.keepers);
  if (std::ranges::none_of(judging.suppressions.rules(), &Rule::built_in))
    words.emplace_back("--no-builtin-suppressions");
  for (const std::string& pattern : judging.only) words.push_back("--only=" + pattern);
  format::for_each_rule(judging.ownership_rules, [&](char sign, std::string_view pattern) {
    words.push_back((sign == format::kOwn ? "--own=" : "--not-own=") + std::string(pattern));
  });
  return words;
}

nlohmann::json variables_for_workers() {
  nlohmann::json variables = nlohmann::json::object();
  for (const char* name :
       {format::kModeVariable, format::kSampleVariable, format::kSignalVariable,
        format::kPythonObjectsVariable, format::kArgumentsVariable, format::kRulesVariable}) {
    if (!variable(name).empty()) variables[name] = variable(name);
  }
  return variables;
}

}  // namespace

void add_ray_plugin(const LaunchOptions& options, const Session& session, const fs::path& folder,
                    uint64_t job) {
  constexpr const char* kHookVariable = "RAY_RUNTIME_ENV_HOOK";
  const std::string hook = "leakline_ray.hook";
  const std::string library = find_library();
  // The loader splits LD_PRELOAD at spaces, and Ray expands what follows a dollar sign.
  if (library.find_first_of(" $") != std::string::npos)
    throw UsageError("--ray cannot preload " + library + ", because its path has a space or a $");
  const std::string local = variable(format::kLocalVariable);
  const nlohmann::json settings = {
      {"command", fs::read_symlink("/proc/self/exe")},
      {"library", library},
      {"job", job},
      {"trace", folder},
      {"node_folders", local.empty() ? "/tmp" : fs::absolute(local).lexically_normal()},
      {"variables", variables_for_workers()},
      {"options", options_for_nodes(options, session)},
      {"suppressions", session.users_suppressions()},
      {"list_ending", name_for_job("", job, kRayNodeListSuffix)},
      {"summary_ending", name_for_job("", job, kRayNodeSummarySuffix)},
      {"earlier_hook", variable(kHookVariable) == hook ? "" : variable(kHookVariable)}};
  add_python_package("ray", folder, job,
                     settings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  setenv(kHookVariable, hook.c_str(), 1);
}

}  // namespace leakline::cli
