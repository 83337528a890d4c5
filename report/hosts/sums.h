// Adds up the figures of two hosts. Each host's clock starts at 0.
#pragma once

#include "report/model/assessment.h"

namespace leakline {

// At most that many points of a curve, without those inside a level stretch.
std::vector<Point> thinned_curve(const std::vector<Point>& curve, size_t most);

// Adds all of a report that refers to no process, site or frame.
void add_figures(Report& sum, const Report& part);

void add_attendance(Attendance& sum, Attendance more);
void add_standing(Standing& sum, const Standing& part);

}  // namespace leakline
