// The evidence that rests on a fact rather than on growth.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

std::vector<Evidence> find_lost(const Job& job, const JudgedLine& judged, Thresholds thresholds);
std::vector<Evidence> find_cycles(const Job& job, const JudgedLine& judged, Thresholds thresholds);
std::vector<Evidence> find_left_behind(const Job& job, Thresholds thresholds);
std::vector<Evidence> find_test_leaks(const Job& job);

}  // namespace leakline
