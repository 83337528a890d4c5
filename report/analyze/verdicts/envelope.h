// What is left of a series of floors without its spikes, its sawtooth and its teardown.
#pragma once

#include <span>
#include <vector>

namespace leakline {

using Levels = std::span<const double>;

inline double real(size_t count) { return static_cast<double>(count); }

// For each interval, the level that the series never falls below again.
std::vector<double> envelope_of(Levels floors);

// The interval after which the series only stays level or falls.
size_t final_peak(Levels floors, double noise);

// Where the final climb starts if an earlier tooth is like it, and otherwise the series' end.
// Nothing has released the last tooth yet, so the envelope alone would take it for growth.
size_t before_last_tooth(Levels floors, double noise);

}  // namespace leakline
