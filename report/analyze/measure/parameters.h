// The main numbers of the verdict on growth. docs/detector.md says how they are used, and
// scripts/calibrate shows what a change to one of them does.
#pragma once

#include <cstdint>

namespace leakline {

// The least growth that is a finding. The user can choose these, and sizes below are in their
// units.
struct Thresholds {
  int64_t bytes = 1 << 20;
  int64_t count = 16;
  bool is_chosen = false;
};

// In thresholds. Smaller growth is not reported unless it is a leak of the user's. Also, blocks
// that come to 1/kNotable of a threshold are enough to be blamed for the holes between them.
inline constexpr double kNotable = 8;
// In thresholds. Growth of this size could matter, even if the run is too short to judge it.
inline constexpr double kLarge = 32;

// Seconds. A shorter stretch is one action of the program, such as saving its result, rather than a
// phase of it.
inline constexpr double kShortestPhase = 1;
// Seconds. Shorter growth looks like any data structure that is being built.
inline constexpr double kShortestLoop = 0.5;
// A line that grows in this many generations of workers is a leak, even if each worker is too
// short-lived to show that by itself.
inline constexpr int kGenerations = 3;
// One phase is slight beside another if it takes this share of the other's time: a teardown beside
// its loop, or loading beside the work.
inline constexpr double kSlightShare = 0.25;
// A line has levelled off once its loop has gone on for this share of the time that it grew, and
// for this many of its longest pauses, since a leak in each epoch is level in between.
inline constexpr double kLevelShare = 0.1;
inline constexpr double kLevelPauses = 2;

// What comes in one window and is this share of a rise came at one stroke, as a model does.
inline constexpr double kStrokeShare = 0.3;
// Growth below kNotable must gain in this many windows, since fewer gains may be evenly spaced by
// chance.
inline constexpr int kFewestGains = 6;
// A sum is bounded only if its pace falls faster than one over its age. Growth is steady if its
// pace falls more slowly than the age to this power, which leaves a margin for noise.
inline constexpr double kSteadyDecay = 0.75;
// Standard deviations of the sampling error that a rise must exceed.
inline constexpr double kSigmas = 3;

// Seconds. Growth is warned of once it has lasted this long, or at once if the job has only the
// time that a checkpoint takes.
inline constexpr double kWarnAfter = 10;
inline constexpr double kCheckpointTime = 30;

}  // namespace leakline
