// Reports for the renderers' tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "report/model/report.h"

namespace leakline::sample {

inline FrameId add_frame(Report& report, Frame frame) {
  report.frames.push_back(std::move(frame));
  return static_cast<FrameId>(report.frames.size() - 1);
}

inline FrameId own(Report& report, const std::string& function, const std::string& file, int line,
                   Language language = Language::python) {
  return add_frame(report, {function, file, line, language, "", 0, false, true});
}

inline FrameId library(Report& report, const std::string& function, const std::string& module) {
  return add_frame(report, {function, "", 0, Language::native, module, 0x1a2b, false, false});
}

inline Site& add_site(Report& report, Kind kind, Amount amount, std::vector<FrameId> stack) {
  Site& site = report.sites.emplace_back();
  site.id = static_cast<int>(report.sites.size() - 1);
  site.kind = kind;
  site.amount = site.before_teardown = amount;
  site.processes = {0};
  site.stack = std::move(stack);
  const auto blame =
      std::ranges::find_if(site.stack, [&](FrameId id) { return report.frames[id].own; });
  if (blame != site.stack.end()) site.blame = *blame;
  report.totals[index_of(kind)] += amount;
  return site;
}

inline std::vector<Point> climb(double from, double to) {
  std::vector<Point> curve;
  for (int i = 0; i <= 63; ++i) curve.push_back({4.0 * i, std::lerp(from, to, i / 63.0)});
  return curve;
}

// A trainer whose two workers map shared memory that is never unlinked.
inline Report trainer(const std::string& script = "/src/train.py") {
  constexpr int64_t kMiB = 1 << 20;
  Report report;
  report.seconds = 252;
  for (const int pid : {4121, 4130, 4131}) {
    Process& process = report.processes.emplace_back();
    process.id = static_cast<int>(report.processes.size() - 1);
    if (process.id > 0) process.parent = 0;
    process.host = "node1";
    process.pid = pid;
    process.command = {"python", "train.py"};
    process.state = pid == 4131 ? State::killed : State::exited;
    process.ended = 252;
    process.resident = climb(200.0 * kMiB, 330.0 * kMiB);
  }
  report.snapshots = {{1, 12.5}, {2, 130}};
  report.memory.curve = climb(600.0 * kMiB, 990.0 * kMiB);

  const FrameId eval = library(report, "_PyEval_EvalFrameDefault", "/usr/bin/python3");
  const FrameId attach = own(report, "attach", script, 19);
  const FrameId top = own(report, "<module>", script, 68);
  const FrameId alloc = library(report, "c10::alloc_cpu(unsigned long)", "/env/libc10.so");
  add_site(report, Kind::heap, {1200, 48 * kMiB},
           {alloc, eval, own(report, "load", script, 42), top})
      .exact = false;
  add_site(report, Kind::mmap, {2, 128 * kMiB}, {library(report, "", "/env/libgomp.so")}).reserved =
      true;
  report.reserved = {2, 128 * kMiB};
  add_site(report, Kind::mmap, {1512, 378 * kMiB}, {eval, attach, top});
  Site& shm = add_site(report, Kind::shm, {504, 126 * kMiB}, {eval, attach, top});
  shm.names = {"/job_4121_data_7_0"};
  shm.name_groups = {{"/job_*_data_*_0", 504}};
  shm.mapped_by = 3;
  for (int i = 0; i < 504; ++i) {
    const std::string name = "/job_4121_data_" + std::to_string(i) + "_0";
    report.segments.push_back({name, "node1", kMiB / 4, shm.id, true, {0, 1, 2}, {0, 1, 2}});
  }
  add_site(report, Kind::fd, {3, 0}, {});
  report.curves[index_of(Kind::shm)] = {climb(0, 504), climb(0, 126.0 * kMiB)};

  Finding& finding = report.findings.emplace_back();
  finding.reasons = {Reason::growing, Reason::left_behind};
  finding.kinds = {Kind::shm, Kind::mmap};
  finding.sites = {3, 2};
  finding.blame = attach;
  finding.processes = {0, 1, 2};
  finding.bytes_per_second = 512 << 10;
  finding.count_per_second = 2;
  finding.seconds_to_limit = 41 * 60;
  finding.limit = "/dev/shm full";
  finding.curve = climb(0, 126.0 * kMiB);
  finding.grown = finding.left_behind = {504, 126 * kMiB};
  finding.removal = {"rm /dev/shm/job_4121_data_7_0"};
  report.explanations = {{1, Cause::copy_on_write, 80 * kMiB}};
  report.suppressed = {{"name:__KMP_REGISTERED_LIB_*", true, {2, 2048}}};
  return report;
}

// Markup, terminal escapes, a C1 control, a right-to-left override and invalid UTF-8.
inline std::string hostile_name() {
  return std::string(
             "</script><img src=x onerror=alert(1)>]]>&\";{{data}}\x1b[2J\r\n\x7f\xc2\x9b\xff") +
         '\xe2' + '\x80' + '\xae' + '\0';
}

// The trainer, with that name wherever a string can come from outside.
inline Report hostile() {
  const std::string name = hostile_name();
  Report report = trainer();
  for (Frame& frame : report.frames) frame.function = frame.file = frame.module = name;
  for (Process& process : report.processes) {
    process.host = name + std::to_string(process.id);
    process.command = {name};
  }
  for (Site& site : report.sites) site.names = {name};
  report.sites[3].name_groups = {{name, 504}};
  for (Segment& segment : report.segments) segment.name = name;
  Finding& finding = report.findings[0];
  finding.limit = finding.test = report.suppressed[0].rule = name;
  finding.removal = report.warnings = {name};
  return report;
}

}  // namespace leakline::sample
