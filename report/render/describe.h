// The wording that the output formats share. Every string returned is printable.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "report/base/words.h"
#include "report/model/process_text.h"

namespace leakline {

// ▁▂▃▄▅▆▇█ from the lowest value to the highest, in at most `width` characters.
std::string sparkline(const std::vector<Point>& curve, size_t width = 8);

// The function, or libfoo.so+0x1a2b where it has no name.
std::string frame_name(const Frame& frame);
// The same, without a C++ function's parameters and template arguments.
std::string short_frame_name(const Frame& frame);
// "train.py:19" or "torch/…/init.py:7", or else "libtensor.so" for a named function, or else
// nothing.
std::string frame_place(const Frame& frame);
// "train.py:19 in attach", or "tensor_new (libtensor.so)" where there is no line.
std::string describe_frame(const Frame& frame);

// The name, with spaces after it to fill a column.
inline std::string padded_name(Kind kind) {
  return std::string(name_of(kind)).append(padding_after(kind), ' ');
}
// "400 objects, 100 MiB". A change has signs, and an estimate a tilde.
std::string describe_amount(Kind kind, Amount amount, bool exact = true, bool change = false);
// " on GPU 0", or nothing.
std::string on_device(std::optional<int> device);
// "/job_*_data_*_0", with the next largest groups if there are any.
std::string describe_names(const Site& site);

// "+2 MiB/s (+52 heap blocks/s)", from amounts for each second. `units` replaces the kind's own.
std::string describe_pace(Kind kind, double count, double bytes, std::string_view units = "");
// "1.5 descriptors".
std::string describe_units(Kind kind, double count);
// "GROWING, LEFT BEHIND".
std::string describe_reasons(const Finding& finding);
// "+2 descriptors/s, +1 descriptor a step", or what else measures the finding's first reason.
std::string describe_measure(const Finding& finding);
// "/dev/shm full in about 41 min", or nothing.
std::string describe_limit(std::optional<double> seconds_left, const std::string& limit);
inline std::string describe_limit(const Finding& finding) {
  return describe_limit(finding.seconds_to_limit, finding.limit);
}
// The rest of what is known about a finding: a line each.
std::vector<std::string> finding_notes(const Report& report, const Finding& finding);

inline constexpr std::string_view kTooShort = "The run was too short to show a slow leak.";
inline constexpr std::string_view kNoStack = "no stack: the call that acquired this was not seen";

// "leakline report leakline-4121".
std::string command_to_report(const Report& report);
// Whether a reader has to be told which process is meant. One that was not traced holds nothing.
bool has_several_processes(const Report& report);
// Whether no part of a kind's total is an estimate.
bool is_exact(const Report& report, Kind kind);
// The kind to show first: the worst finding's, or else the first that has something outstanding.
Kind leading_kind(const Report& report);

// What a site holds now in a running job, and otherwise what it held before the teardown.
Amount shown_amount(const Report& report, const Site& site);
// The same for a whole kind, without what is only reserved.
Amount shown_total(const Report& report, Kind kind);
Amount shown_reserved(const Report& report, Kind kind);

}  // namespace leakline
