// What is left of a series of floors without its spikes and its sawtooth.
#pragma once

#include <span>

#include "report/analyze/timeline/recording.h"

namespace leakline {

// For each window, the level that the series never falls below again.
Levels envelope_of(std::span<const double> floors);

// Where the final climb starts if an earlier tooth is like it, and otherwise the series' end.
// Nothing has released the last tooth yet, so the envelope alone would take it for growth.
size_t before_last_tooth(const Levels& seconds, std::span<const double> floors, double noise);

// The most that the series fell below an earlier level.
double deepest_fall(std::span<const double> floors);

}  // namespace leakline
