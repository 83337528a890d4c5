#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/cli/commands.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"

namespace leakline::cli {
namespace {

const CLI::Validator kWholeNumber(
    [](const std::string& text) {
      const bool fits = !text.empty() && text.size() <= 9 &&
                        text.find_first_not_of("0123456789") == std::string::npos;
      return fits ? "" : text + " is not a whole number";
    },
    "");

template <class Number>
CLI::Option* add_number(CLI::App& app, const std::string& name, Number& number,
                        const std::string& help) {
  const auto store = [&number](const std::string& text) { number = std::stoi(text); };
  return app.add_option_function<std::string>(name, store, help)
      ->check(kWholeNumber)
      ->type_name("N");
}

void add_symbol_options(CLI::App& app, AnalysisOptions& options) {
  app.add_option("--sysroot", options.paths.sysroot,
                 "Look for binaries and sources under DIR first")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  app.add_option("--debug-dir", options.paths.debug_folders,
                 "Look for binaries and debug files in DIR too")
      ->check(CLI::ExistingDirectory.description(""))
      ->allow_extra_args(false)
      ->type_name("DIR");
  app.add_option("--own", options.own,
                 "Count a path, a Python package or a JVM package as your code")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  app.add_option("--not-own", options.not_own, "Count it as a library")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  app.add_flag("--debuginfod", options.debuginfod,
               "Ask the servers in DEBUGINFOD_URLS for missing debug files");
}

void add_only_option(CLI::App& app, AnalysisOptions& options) {
  const CLI::Validator is_pattern(
      [](const std::string& text) {
        return text.empty() || text.find('\n') != std::string::npos
                   ? "expected a pattern of one line"
                   : "";
      },
      "");
  app.add_option("--only", options.only, "Judge only the processes whose command matches")
      ->check(is_pattern)
      ->allow_extra_args(false)
      ->type_name("PATTERN");
}

void add_analysis_options(CLI::App& app, AnalysisOptions& options) {
  add_only_option(app, options);
  app.add_flag("--arguments", options.arguments,
               "Keep and show the values on command lines, which may be secrets");
  add_number(app, "--top", options.top, "List N sites besides those of findings; 0 for all");
  app.add_flag("-v,--verbose", options.verbose,
               "Add the totals, other sites, processes and whole stacks");
  app.add_option("--suppressions", options.suppression_files, "Excuse what the rules in FILE match")
      ->allow_extra_args(false)
      ->type_name("FILE");
  app.add_flag("--no-builtin-suppressions", options.no_built_in_suppressions,
               "Do not excuse libomp's __KMP_REGISTERED_LIB_* files or an untraced ldconfig");
  const auto store_size = [&options](const std::string& text) {
    const auto size = parse_size(text);
    if (!size) throw CLI::ValidationError("--min-bytes", text + " is not a size such as 512K");
    options.thresholds.bytes = *size;
    options.thresholds.is_chosen = true;
  };
  app.add_option_function<std::string>("--min-bytes", store_size,
                                       "The least growth in bytes that is a leak [1M]")
      ->type_name("SIZE");
  add_number(app, "--min-count", options.thresholds.count,
             "The least growth of a counted kind that is a leak [16]");
  add_symbol_options(app, options);
}

void add_keepers_option(CLI::App& app, std::string& keepers) {
  app.add_option("--keepers", keepers, "Look for what keeps each growing line [on]")
      ->check(CLI::IsMember({"on", "off"}))
      ->type_name("");
}

void add_launch_options(CLI::App& app, LaunchOptions& options, const std::string& default_mode) {
  app.add_option("-o,--output", options.folder, "Write the trace to DIR [a new leakline-* folder]")
      ->type_name("DIR");
  app.add_option("--mode", options.mode,
                 "Record every heap block, samples, or as is cheap [" + default_mode + "]")
      ->check(CLI::IsMember({"exact", "sampled", "auto"}))
      ->type_name("");
  app.add_flag("--python-objects", options.python_objects,
               "Trace Python's small objects one by one (slower)");
  app.add_flag("--ray", options.ray, "Also trace the workers on every node of a Ray cluster");
  add_keepers_option(app, options.keepers);
}

void add_alert_options(CLI::App& app, AlertOptions& options) {
  app.add_option("--on-leak", options.on_leak, "Run CMD at each new leak, with its JSON on stdin")
      ->type_name("CMD");
  app.add_option("--metrics", options.metrics, "Keep Prometheus metrics in FILE")
      ->type_name("FILE");
  app.add_option_function<std::string>(
         "--listen", [&options](const std::string& text) { options.listen = text; },
         "Serve them and a pprof profile, on loopback unless HOST is given")
      ->type_name("[HOST:]PORT");
  app.add_option_function<std::string>(
         "--summary-file", [&options](const std::string& text) { options.summary_file = text; },
         "Keep the present verdict in FILE, in at most 4 KiB")
      ->type_name("FILE");
}

void add_report_options(CLI::App& app, ReportOptions& options) {
  app.add_option("DIR", options.selection.folders, "Trace folders")->required()->type_name("");
  app.add_option("--format", options.format, "The output's format [text]")
      ->check(CLI::IsMember({"text", "json", "html", "markdown", "pprof", "folded"}))
      ->type_name("");
  app.add_option("-o,--output", options.output, "Write to FILE rather than stdout")
      ->type_name("FILE");
  const auto store_moment = [&options](const std::string& text) {
    options.selection.at_peak = text == "peak";
    if (options.selection.at_peak) return;
    if (!kWholeNumber(text).empty())
      throw CLI::ValidationError("--at", text + " is neither a whole number nor peak");
    options.selection.at = std::stoi(text);
  };
  app.add_option_function<std::string>("--at", store_moment,
                                       "Show snapshot N, or the state when memory was highest")
      ->type_name("N|peak");
  add_number(app, "--since", options.selection.since, "Show the change after snapshot N");
  const std::vector<std::string> kinds(kKindNames.begin(), kKindNames.end());
  const auto store_kind = [&options, kinds](const std::string& name) {
    options.kind = kKinds[std::ranges::find(kinds, name) - kinds.begin()];
  };
  app.add_option_function<std::string>("--kind", store_kind,
                                       "The kind for --format folded [the worst finding's]")
      ->check(CLI::IsMember(kinds))
      ->type_name("");
  // For the library's report at exit.
  app.add_option_function<uint64_t>("--job",
                                    [&options](uint64_t job) { options.selection.job = job; })
      ->group("");
}

void add_check_options(CLI::App& app, CheckOptions& options, LaunchOptions& launch) {
  app.add_option("DIR", options.folders, "Trace folders, if there is no command")->type_name("");
  add_launch_options(app, launch, "exact");
  app.add_flag("--pytest", launch.pytest, "Judge each pytest test by itself");
  app.add_option("--junit", options.junit, "Also write the verdict as JUnit XML")
      ->type_name("FILE");
  app.add_option("--baseline", options.baseline,
                 "Fail only on what is new or worse than in this trace")
      ->type_name("DIR");
  app.add_option("--limit", options.limits,
                 "Fail if more is outstanding at the end, as in fd=100 or heap=2G")
      ->allow_extra_args(false)
      ->type_name("KIND=N");
  app.add_option("--peak-limit", options.peak_limits,
                 "Fail if more was ever held at once, as in memory=8G or fd=500")
      ->allow_extra_args(false)
      ->type_name("KIND=N");
  app.add_option("--fail-on", options.fail_on,
                 "The reasons and causes that fail [growing,lost,left-behind,cycle]")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("LIST");
  app.add_option_function<std::string>(
         "--horizon", [&options](const std::string& text) { options.horizon = text; },
         "Growth fails only if it would reach its limit within TIME, such as 24h")
      ->type_name("TIME");
  app.footer(
      "With `-- CMD...` it runs CMD and judges that.\n"
      "Exit status: 0 clean, 1 a leak, 2 wrong usage, 3 growth is undecided, or the command "
      "failed or was not wholly traced.");
}

void add_diff_options(CLI::App& app, DiffOptions& options) {
  app.add_option("OLD", options.before, "The trace from before the change")
      ->required()
      ->type_name("");
  app.add_option("NEW", options.after, "The trace from after it")->required()->type_name("");
  app.add_option("--format", options.format, "The output's format [text]")
      ->check(CLI::IsMember({"text", "json", "markdown"}))
      ->type_name("");
  app.add_option("-o,--output", options.output, "Write to FILE rather than stdout")
      ->type_name("FILE");
}

void add_why_options(CLI::App& app, WhyOptions& options) {
  const auto store_window = [&options](const std::string& text) {
    constexpr double kLongest = 7 * 86400;
    const bool has_unit = text.find_first_not_of("0123456789.") != std::string::npos;
    const auto seconds = parse_duration(has_unit ? text : text + 's');
    if (!seconds || *seconds < 0.1 || *seconds > kLongest)
      throw CLI::ValidationError("--for",
                                 text + " is not a time from 0.1s to 7d, such as 30s or 5m");
    options.seconds = *seconds;
  };
  app.add_option_function<std::string>("--for", store_window,
                                       "How long to compare, if the process is not traced [30s]")
      ->type_name("TIME");
  app.add_option("--format", options.format, "The output's format [text]")
      ->check(CLI::IsMember({"text", "json"}))
      ->type_name("");
}

int dispatch(std::vector<std::string> arguments) {
  AnalysisOptions analysis;
  LaunchOptions launch;
  AlertOptions alerts;
  ReportOptions report_options;
  CheckOptions check_options;
  DiffOptions diff_options;
  WhyOptions why_options;
  RayNodeOptions node_options;
  std::string target;
  double interval = 1;

  CLI::App app("Finds the line that leaks memory, GPU memory, descriptors, threads or children.",
               "leakline");
  app.set_version_flag("--version", "leakline " LEAKLINE_VERSION);
  const auto* names_library =
      app.add_flag("--library")->description("Print the path of the library, for LD_PRELOAD");
  // For the bash completion.
  const auto* lists_kinds = app.add_flag("--list-kinds")->group("");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  auto* run_app =
      app.add_subcommand("run", "Trace a command and its descendants, then print the report");
  add_launch_options(*run_app, launch, "auto");
  add_alert_options(*run_app, alerts);
  add_analysis_options(*run_app, analysis);
  run_app->prefix_command()->footer(
      "The command follows the options: leakline run -- python train.py");
  auto* report_app =
      app.add_subcommand("report", "Report on all of a job's processes, running or not");
  add_report_options(*report_app, report_options);
  add_analysis_options(*report_app, analysis);
  auto* snapshot_app =
      app.add_subcommand("snapshot", "Save a numbered snapshot of a whole job, with no signal");
  auto* check_app = app.add_subcommand("check", "Fail if a command or a trace leaks");
  add_check_options(*check_app, check_options, launch);
  add_analysis_options(*check_app, analysis);
  auto* diff_app = app.add_subcommand("diff", "Show what got worse or better between two traces");
  add_diff_options(*diff_app, diff_options);
  add_analysis_options(*diff_app, analysis);
  auto* top_app =
      app.add_subcommand("top", "Show a running job's totals and rates in the terminal");
  top_app->add_option("--interval", interval, "Seconds between updates [1]")
      ->check(CLI::Range(0.1, 3600.0).description(""))
      ->type_name("S");
  add_only_option(*top_app, analysis);
  add_symbol_options(*top_app, analysis);
  auto* why_app = app.add_subcommand(
      "why", "Say what grows in a running job, traced or not, and what keeps it");
  why_app->add_option("TARGET", target, "The pid of any process of yours, or a trace folder")
      ->required()
      ->type_name("");
  add_why_options(*why_app, why_options);
  add_analysis_options(*why_app, analysis);
  auto* watch_app =
      app.add_subcommand("watch", "Warn of the leaks of a job that runs under the bare preload");
  add_keepers_option(*watch_app, launch.keepers);
  add_alert_options(*watch_app, alerts);
  add_analysis_options(*watch_app, analysis);
  // For the actor that --ray puts on each node.
  auto* node_app = app.add_subcommand("ray-node")->group("");
  node_app->add_option("DIR", node_options.folder)->required();
  node_app->add_option("JOB", node_options.job)->required();
  add_keepers_option(*node_app, launch.keepers);
  add_analysis_options(*node_app, analysis);
  for (auto* sampler : {snapshot_app, top_app, watch_app}) {
    sampler->add_option("TARGET", target, "A trace folder, or the pid of a traced process")
        ->required()
        ->type_name("");
  }
  app.footer(
      "Without this command: LD_PRELOAD=$(leakline --library) python train.py, and kill -USR1 PID "
      "for a "
      "snapshot.");

  // What follows -- is the command's, whatever it looks like.
  if (!arguments.empty() && (arguments[0] == "run" || arguments[0] == "check")) {
    const auto separator = std::ranges::find(arguments, "--");
    if (separator != arguments.end()) launch.command.assign(separator + 1, arguments.end());
    arguments.erase(separator, arguments.end());
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + "; see leakline --help");
  }

  if (*names_library) {
    std::cout << find_library().native() << '\n';
    return 0;
  }
  if (*lists_kinds) {
    for (const Kind kind : kKinds) std::cout << name_of(kind) << '\n';
    return 0;
  }
  if (*report_app) return report(report_options, analysis);
  if (*snapshot_app) return snapshot(target);
  if (*check_app) return check(check_options, launch, analysis);
  if (*diff_app) return diff(diff_options, analysis);
  if (*why_app) return why(target, why_options, analysis);
  if (*watch_app) return watch(target, launch.keepers, alerts, analysis);
  if (*node_app) return ray_node(node_options, launch.keepers, analysis);
  if (*top_app) return top(target, interval, analysis);
  if (!*run_app) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  const std::vector<std::string> rest = run_app->remaining();
  if (!rest.empty() && (rest[0].starts_with('-') || !launch.command.empty()))
    throw UsageError("run does not know " + rest[0].substr(0, rest[0].find('=')) +
                     "; see leakline run --help");
  if (launch.command.empty()) launch.command = rest;
  if (launch.command.empty())
    throw UsageError("run needs a command, as in: leakline run -- python train.py");
  return run(launch, alerts, analysis);
}

}  // namespace
}  // namespace leakline::cli

int main(int count, char** arguments) {
  // The library starts the report with every signal blocked. A snapshot signal to the job's process
  // group should not end it, but the user's signals should.
  if (count > 1 && std::string_view(arguments[1]) == "report") {
    sigset_t users;
    sigemptyset(&users);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGTSTP})
      sigaddset(&users, number);
    sigprocmask(SIG_UNBLOCK, &users, nullptr);
  }
  try {
    return leakline::cli::dispatch({arguments + 1, arguments + count});
  } catch (const leakline::UsageError& error) {
    leakline::cli::log_error(error.what());
    return leakline::cli::kWrongUsage;
  } catch (const std::exception& error) {
    leakline::cli::log_error(leakline::cli::describe_failure(error));
    return leakline::cli::kCannotJudge;
  }
}
