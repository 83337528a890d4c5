#include "report/cli/session.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iostream>

#include "interpose/format/settings.h"
#include "report/base/printable.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/cli/removal.h"

namespace leakline::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

bool is_capable_terminal(int fd) { return isatty(fd) != 0 && variable("TERM") != "dumb"; }

}  // namespace

void show_progress_line(std::string_view text) {
  if (is_capable_terminal(STDERR_FILENO)) std::cerr << kClearLine << text << std::flush;
}

Session::Session(const AnalysisOptions& options, bool show)
    : options_(options),
      ownership_rules_(rules_for(options.own, options.not_own)),
      binaries_(options.paths, [this, show](std::string_view binary) {
        if (show) show_progress(binary);
      }) {
  if (!options.debuginfod) hide_from_ourselves("DEBUGINFOD_URLS");  // libdw has no other switch
  for (const std::string& path : options.suppression_files) suppressions_.add_file(path);
  if (!options.no_built_in_suppressions) suppressions_.add_built_in();
}

void Session::show_progress(std::string_view binary) {
  constexpr int64_t kPatienceNs = 1'000'000'000;
  ++binaries_read_;
  if (clock_ns(CLOCK_MONOTONIC) - started_ns_ < kPatienceNs) return;
  show_progress_line("leakline: reading symbols, file " + std::to_string(binaries_read_) + ": " +
                     abridged(fs::path(binary).filename().string(), 40));
  progress_shown_ = true;
}

std::unique_ptr<Job> Session::read(Selection selection) {
  selection.only = options_.only;
  selection.shows_values = shows_values();
  started_ns_ = clock_ns(CLOCK_MONOTONIC);
  return std::make_unique<Job>(read_trace(selection), selection, suppressions_, binaries_,
                               ownership_rules_);
}

Report Session::analyze(Job& job, size_t default_top, const ChooseDetail& choose_detail) {
  Report report = leakline::analyze(job, options_.thresholds, top_or(default_top), choose_detail);
  advise_on_removal(report);
  if (std::exchange(progress_shown_, false)) show_progress_line("");
  return report;
}

std::string Session::users_suppressions() const {
  std::string lines;
  for (const Rule& rule : suppressions_.rules()) lines += rule.built_in ? "" : rule.text + '\n';
  return lines;
}

uint64_t Session::hash_of_judging() const {
  const Thresholds& thresholds = options_.thresholds;
  const std::string choices =
      joined({users_suppressions(), ownership_rules_, joined(options_.only, "\n"),
              options_.no_built_in_suppressions ? "no built-in rules" : "",
              thresholds.is_chosen ? std::to_string(thresholds.bytes) + " bytes" : "",
              thresholds.count == Thresholds{}.count ? "" : std::to_string(thresholds.count)},
             "\n\n");
  return choices.empty() ? 0 : format::hash_text(choices);
}

bool Session::shows_values() const {
  return options_.arguments ||
         format::parse_switch(variable(format::kArgumentsVariable)).value_or(false);
}

TextStyle Session::style_for(int fd) const {
  TextStyle style;
  style.colour = is_capable_terminal(fd) && variable("NO_COLOR").empty();
  style.verbose = options_.verbose;
  style.sysroot = options_.paths.sysroot;
  style.lists_sites = options_.top.has_value();
  if (options_.top) style.top = static_cast<int>(std::min<size_t>(*options_.top, INT32_MAX));
  return style;
}

void write_output(const std::string& path, const std::function<void(std::ostream&)>& write) {
  const bool to_file = !path.empty() && path != "-";
  std::ofstream file;
  if (to_file) file.open(path, std::ios::binary);
  if (to_file && !file) throw UsageError("cannot write " + path + ": " + std::strerror(errno));
  std::ostream& out = to_file ? file : std::cout;
  write(out);
  if (!out.flush())
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + (to_file ? path : "the output"));
}

void warn_of_deleted_trace(const fs::path& folder) {
  if (!is_quiet())
    log_warning("the trace in " + folder.string() +
                " is gone, since something has deleted it. The job runs on, with no more warnings "
                "or keepers, "
                "and its report will be incomplete");
}

std::optional<int> pid_in(const std::string& target) {
  const auto pid = format::parse_number(target);
  std::error_code error;
  if (!pid || *pid >= INT32_MAX || fs::is_directory(target, error)) return std::nullopt;
  return static_cast<int>(*pid);
}

fs::path resolve_target(const std::string& target) {
  const auto pid = pid_in(target);
  if (!pid) return target;
  if (const auto folder = folder_of_process(*pid)) return *folder;
  throw UsageError("process " + target + " is not traced, or is not yours; `leakline why " +
                   target + "` needs no trace");
}

}  // namespace leakline::cli
