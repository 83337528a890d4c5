// The commands that remove what a job left behind. They name each object exactly, since a pattern
// could match the files of other jobs on the same node.
#pragma once

#include "report/model/report.h"

namespace leakline::cli {

// Fills in each finding's `removal`. Long lists of names are saved in the report's first folder.
void advise_on_removal(Report& report);

}  // namespace leakline::cli
