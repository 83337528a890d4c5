// Judges a job wherever its parts are: in ledgers, in hosts' summaries, or in those of Ray's nodes.
#pragma once

#include "report/cli/session.h"
#include "report/model/assessment.h"

namespace leakline::cli {

struct Request {
  size_t top = 200;  // unless the user has said how many
  Detail detail = Detail::plain;
  bool saves_findings = false;  // for use as a baseline, once the job has ended
  // It is only to be shown as text. A pass then needs no library's symbols, which take most of the
  // time of a report.
  bool is_for_text = false;
};

// Ledgers that have been read, with the Ray nodes that their drivers have followed.
Assessment assess(Session& session, Job& job, Request request);

// Without a job in the selection, it reads one host at a time and names what is missing.
Assessment assess(Session& session, const Selection& selection, Request request);

}  // namespace leakline::cli
