#include "report/cli/signalled_snapshots.h"

#include "report/base/shell.h"
#include "report/cli/job_environment.h"
#include "report/cli/log.h"
#include "report/render/describe.h"
#include "report/trace/writers.h"
#include "report/watch/sample.h"

namespace leakline::cli {

void SignalledSnapshots::request() {
  if (!rate_.admits(clock_ns(CLOCK_MONOTONIC))) {
    if (!std::exchange(warned_, true) && !is_quiet()) log_warning(format::SnapshotRate::kExceeded);
    return;
  }
  if (waiting_++ > 0) return;
  try {
    worker_ = std::jthread([this] {
      do take();
      while (--waiting_ > 0);
    });
  } catch (const std::system_error& why) {
    waiting_ = 0;
    log_warning(std::string("no snapshot: ") + why.what());
  }
}

void SignalledSnapshots::take() {
  try {
    Selection at = job_;
    at.at = save_snapshot(job_.folders.front(), job_.job);
    if (!is_quiet()) print_totals(at);
  } catch (const std::exception& why) {
    log_warning(std::string("no snapshot: ") + describe_failure(why));
  }
}

void SignalledSnapshots::print_totals(const Selection& at) {
  const Sample sample = take_sample(*session_.read(at));
  const std::string number = std::to_string(*at.at);
  log_note("snapshot " + number + " of the whole job");
  for (const Kind kind : kKinds) {
    const Amount amount = sample.totals[index_of(kind)];
    if (row_of(kind).has_device && amount.empty()) continue;
    const bool exact = !sample.estimated[index_of(kind)];
    std::string line = "  " + padded_name(kind) + describe_amount(kind, amount, exact);
    if (previous_)
      line +=
          "  (" + describe_amount(kind, amount - (*previous_)[index_of(kind)], exact, true) + ")";
    log_note(line);
  }
  log_note("for the stacks: leakline report " + shell_quoted(at.folders.front().native()) +
           " --at " + number);
  previous_ = sample.totals;
}

}  // namespace leakline::cli
