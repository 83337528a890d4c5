#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "report/base/printable.h"
#include "report/render/describe.h"
#include "report/render/text.h"
#include "report/symbolize/source_lines.h"
#include "tests/unit/catch.h"
#include "tests/unit/sample_report.h"

namespace leakline {
namespace {

std::string text_of(const Report& report, const TextStyle& style = {}) {
  std::ostringstream out;
  render_text(report, style, out);
  return out.str();
}

void check_has(const std::string& text, std::initializer_list<const char*> parts) {
  for (const char* part : parts) {
    INFO(part << "\nis not in\n" << text);
    CHECK(text.find(part) != std::string::npos);
  }
}

struct Folder {
  Folder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path = std::filesystem::temp_directory_path() / "leakline-XXXXXX";
};

TEST_CASE("the text report leads with the finding and fits a screen", "[render]") {
  const Folder root;
  std::ofstream(root.path + "/train.py") << std::string(18, '\n') << "\tfd = shm_open(name)\r\n";
  TextStyle style;
  style.sysroot = root.path;
  const std::string text = text_of(sample::trainer("/train.py"), style);
  CHECK(text.starts_with(
      "leakline: 1 leak in 3 processes over 4m12s\n\n"
      "1. GROWING, LEFT BEHIND  +2 shared-memory objects/s (+512 KiB/s)  ▁▂▃▄▅▆▇█  "
      "/dev/shm full in about 41 min\n"
      "   acquired at train.py:19 in attach:  fd = shm_open(name)\n"
      "   504 objects, 126 MiB, named /job_*_data_*_0, mapped by 3 processes (pids 4121 4130 "
      "4131)\n"));
  check_has(text, {"to remove it:  rm /dev/shm/job_", "copy-on-write: 80 MiB", "fix: Unlink"});
  CHECK(text.find("Outstanding") == std::string::npos);
  CHECK(std::ranges::count(text, '\n') <= 20);
  check_has(
      text_of(sample::trainer(), {.lists_sites = true}),
      {"~1,200 blocks, ~48 MiB", "1,512 mappings, 378 MiB  (and 2 mappings, 128 MiB only reserved",
       "killed: pid 4131", "snapshots: 1 at 13s, 2 at 2m10s", "LIB_* (built in)"});
  CHECK(text.find('\x1b') == std::string::npos);
}

TEST_CASE("colour, stacks and the number of sites follow the style", "[render]") {
  const Report report = sample::trainer();
  check_has(text_of(report, {true, 5, false, ""}), {"\x1b[1;31mGROWING"});
  check_has(text_of(report, {false, 5, true, ""}),
            {"#0  c10::alloc_cpu(unsigned long)  /env/libc10.so"});
  check_has(text_of(report, {.top = 0, .lists_sites = true}), {"no stack"});
  CHECK(text_of(report, {.top = 1, .lists_sites = true}).find("no stack") == std::string::npos);
}

TEST_CASE("sites that share a blamed helper each show their own callers", "[render]") {
  Report report = sample::trainer();
  const FrameId helper = sample::own(report, "tensor_new", "/src/tensor.c", 9, Language::native);
  Finding& finding = report.findings[0];
  finding.sites.clear();
  for (const int line : {20, 25}) {
    const FrameId caller = sample::own(report, "step", "Loop.scala", line, Language::jvm);
    finding.sites.push_back(
        sample::add_site(report, Kind::heap, {1, line}, {helper, 0, caller}).id);
  }
  finding.blame = helper;
  check_has(text_of(report),
            {"acquired at tensor.c:9 in tensor_new\n", "called from Loop.scala:20 in step\n",
             "also at tensor.c:9 in tensor_new\n", "called from Loop.scala:25 in step\n"});
}

TEST_CASE("top sites add up the stacks under one line of the user's", "[render]") {
  Report report;
  const FrameId line = sample::own(report, "<module>", "/src/train.py", 3);
  for (const char* function : {"load_a", "load_b"}) {
    sample::add_site(report, Kind::heap, {1, 50},
                     {sample::library(report, function, "/l.so"), line});
  }
  check_has(text_of(report, {.lists_sites = true}),
            {"heap    train.py:3 in <module>\n          2 blocks, 100 B  via load_a"});
}

TEST_CASE("a finding says what else is known about it", "[render]") {
  Report report = sample::trainer();
  Finding& finding = report.findings[0];
  finding.reasons = {Reason::cycle, Reason::lost};
  finding.piled_bytes = 3 << 20;
  finding.lost = {1, 100};
  finding.approximate = true;
  finding.test = "test_a.py::test_b";
  finding.leaking_ranks = {1};
  finding.clean_ranks = {0, 2, 3, 4};
  check_has(text_of(report), {"CYCLE, LOST  up to 3 MiB piled up", "weak reference",
                              "1 block, 100 B that", "approximate", "in test test_a.py::test_b",
                              "leaks on rank 1, but not on ranks 0, 2-4"});
}

TEST_CASE("a short, incomplete or relative report says so", "[render]") {
  Report report;
  report.too_short = true;
  report.complete = false;
  report.warnings = {"the disk was full"};
  report.since = 2;
  report.totals[index_of(Kind::fd)] = {4, 0};
  check_has(text_of(report),
            {"no leaks found", "too short", "incomplete", "warning: the disk was full",
             "Change since snapshot 2", "+4 descriptors"});
}

TEST_CASE("the verdict's last line matches its exit code", "[render]") {
  const auto closing = [](const GateResult& gate) {
    std::ostringstream out;
    render_check(sample::trainer(), gate, {}, out);
    return out.str() + std::to_string(gate.exit_code());
  };
  check_has(closing({.failing = {0}, .cannot_judge = {"it crashed"}}),
            {"cannot judge: it crashed", "FAILED with 1 leak\n1"});
  check_has(closing({.over_budget = {"fd: 7 > 5"}}),
            {"over budget: fd: 7 > 5", "1 budget exceeded\n1"});
  check_has(closing({.cannot_judge = {"it crashed"}}), {"CANNOT JUDGE\n3"});
  check_has(closing({.excused = {{0, GateResult::kKnown}}}),
            {"known from the baseline: finding 1", "PASSED\n0"});
}

TEST_CASE("a pass takes at most six lines, however much there is to say", "[render]") {
  Report report = sample::trainer();
  report.folders = {"trace"};
  report.too_short = true;
  report.warnings.assign(9, "a binary has changed");
  report.withdrawn.resize(2);
  std::ostringstream gate;
  render_check(report, {.excused = {{0, GateResult::kKnown}}, .repeated_tests = {"a", "b"}}, {},
               gate);
  report.findings.clear();
  for (const std::string& text : {gate.str(), text_of(report)}) {
    CHECK(std::ranges::count(text, '\n') == 6);
    check_has(text, {"too short", "(-v shows ", "leakline report trace -v"});
  }
}

TEST_CASE("via names a library's frame, and a library that calls back stays in the stack",
          "[render]") {
  Report report = sample::trainer();
  const FrameId callback = sample::own(report, "render", "/src/job.py", 7);
  const FrameId allocator = sample::library(report, "PyUnicode_New", "/usr/lib/libpython3.12.so");
  const auto text_for = [&](const std::vector<FrameId>& stack) {
    report.findings[0].sites = {sample::add_site(report, Kind::heap, {1, 1}, stack).id};
    report.findings[0].blame = callback;
    return text_of(report);
  };
  CHECK(text_for({allocator, callback}).find("via") == std::string::npos);
  check_has(text_for({allocator, sample::library(report, "PyDataMem_NEW", "/env/numpy.so"),
                      sample::library(report, "array_repeat", "/env/numpy.so"), callback, allocator,
                      sample::library(report, "Execute", "/env/duckdb.so"),
                      sample::own(report, "main", "/src/job.py", 15)}),
            {"via array_repeat (numpy.so)\n     called back by Execute (duckdb.so)\n"
             "     called from job.py:15 in main\n"});
}

TEST_CASE("slow rates use longer periods", "[render]") {
  Finding finding;
  finding.reasons = {Reason::growing};
  finding.kinds = {Kind::fd};
  finding.count_per_second = 1.5 / 3600;
  CHECK(describe_measure(finding) == "+1.5 descriptors/h");
}

TEST_CASE("C++ names lose their signatures but not their operators", "[render]") {
  const auto shortened = [](const char* function) {
    Frame frame;
    frame.function = function;
    return short_frame_name(frame);
  };
  CHECK(shortened("std::vector<std::pair<int, int> >::size() const") == "std::vector::size");
  CHECK(shortened("(anonymous namespace)::Fn::operator()(int)") == "Fn::operator()");
  CHECK(shortened("Log::operator<<(int)") == "Log::operator<<");
  CHECK(shortened("a<b") == "a<b");
}

TEST_CASE("printable spells out what a terminal would act on", "[render]") {
  CHECK(printable("é€😀 ok") == "é€😀 ok");
  CHECK(printable("\x1b\n\xc2\x9b") == R"(\x1b\x0a\u009b)");
  CHECK(printable("\xc0\xaf\xed\xa0\x80\xe2\x82") == R"(\xc0\xaf\xed\xa0\x80\xe2\x82)");
  CHECK(abridged("ééééééé", 5) == "éé…éé");
  CHECK(abridged("学習学習学習", 9) == "学習…学習");
  CHECK(abridged("ééé", 3) == "ééé");
}

TEST_CASE("source text comes only from regular files", "[render]") {
  const Folder folder;
  REQUIRE(mkfifo((folder.path + "/fifo").c_str(), 0600) == 0);
  Frame frame;
  frame.line = 1;
  for (const char* name : {"/fifo", "/missing", "/"}) {
    frame.file = folder.path + name;
    CHECK(SourceLines().text_of(frame).empty());
  }
}

}  // namespace
}  // namespace leakline
