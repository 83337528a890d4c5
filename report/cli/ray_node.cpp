// Follows the workers of one Ray job on one node, for the actor that has started this command.
#include <unistd.h>

#include <iostream>

#include "report/cli/alerter.h"
#include "report/watch/proc_sampler.h"

namespace leakline::cli {

int ray_node(const RayNodeOptions& options, const std::string& keepers,
             const AnalysisOptions& analysis) {
  const Selection job = {.folders = {options.folder}, .job = options.job, .is_ray_node = true};
  Session session(analysis, false);
  Alerter alerter({.may_have_other_hosts = true, .follows_ray = true}, analysis);
  {
    ProcSampler sampler(options.folder, options.job);
    sampler.start({});
    LookScheduler looks(job, session.judging());
    looks.start(keepers != "off", [&](bool is_news) { alerter.hurry(is_news); });
    alerter.start(job, looks);
    // The actor closes our input when the job ends.
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    alerter.stop_after_a_look();
    sampler.finish(0, 0, 0);
  }
  if (files_in(options.folder, format::kLedgerSuffix).empty()) return 0;
  HostSummarizer(job).conclude(session, assess(session, job, {Summary::kTop}));
  return 0;
}

}  // namespace leakline::cli
