// The report for scripts. Fields may be added, but never renamed or removed.
#pragma once

#include <ostream>

#include "report/model/survey.h"

namespace leakline {

void render_json(const Report& report, std::ostream& out);

void render_json(const Survey& survey, std::ostream& out);

// One finding on one line, with what a reader who lacks the report needs: its pids, the trace's
// folder, and a `message` for people.
void render_finding_json(const Report& report, size_t finding, const std::string& message,
                         std::ostream& out);

}  // namespace leakline
