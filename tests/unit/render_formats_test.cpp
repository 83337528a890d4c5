#include <zlib.h>

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>
#include <random>
#include <regex>
#include <sstream>

#include "report/base/printable.h"
#include "report/render/folded.h"
#include "report/render/html.h"
#include "report/render/html_data.h"
#include "report/render/json.h"
#include "report/render/junit.h"
#include "report/render/markdown.h"
#include "report/render/pprof.h"
#include "report/render/text.h"
#include "tests/unit/catch.h"
#include "tests/unit/sample_report.h"

namespace leakline {
namespace {

using nlohmann::json;

template <typename Render>
std::string written(Render render) {
  std::ostringstream out;
  render(out);
  return out.str();
}

json json_of(const Report& report) {
  return json::parse(written([&](auto& out) { render_json(report, out); }));
}

size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

std::string gunzip(std::string packed) {
  std::string data(1 << 20, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(data.data());
  stream.avail_out = static_cast<uInt>(data.size());
  REQUIRE(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK);
  CHECK(inflate(&stream, Z_FINISH) == Z_STREAM_END);
  data.resize(stream.total_out);
  inflateEnd(&stream);
  return data;
}

TEST_CASE("the JSON has the documented fields, with null for what is unknown", "[render]") {
  json report = json_of(sample::trainer());
  CHECK(report["schema"] == 1);
  CHECK(report["complete"] == true);
  CHECK(report["warnings"] == json::array());
  CHECK(report["totals"].size() == kKindCount);
  CHECK(report["totals"]["shm"] == json({{"count", 504}, {"bytes", 126 << 20}}));
  CHECK(report["snapshots"][0] == json({{"number", 1}, {"seconds", 12.5}}));
  CHECK(report["processes"][0].at("parent").is_null());
  CHECK(report["processes"][2]["parent"] == 0);
  CHECK(report["processes"][2]["state"] == "killed");
  CHECK(report["sites"][0]["exact"] == false);
  CHECK(report["sites"][1]["stack"][0].at("function").is_null());
  CHECK(report["sites"][1]["stack"][0].at("line").is_null());
  CHECK(report["sites"][3]["stack"][1] == report["findings"][0]["blame"]);
  CHECK(report["sites"][4]["stack"] == json::array());
  CHECK(report["findings"][0]["blame"]["line"] == 19);
  CHECK(report["findings"][0]["reasons"] == json::array({"growing", "left-behind"}));
  CHECK(report["findings"][0]["seconds_to_limit"] == 2460);
  CHECK(report["explanations"][0]["cause"] == "copy-on-write");
  CHECK(json_of({})["sites"] == json::array());
}

TEST_CASE("the profile adds up to the totals, also where sites were left out", "[render]") {
  Report report = sample::trainer();
  report.totals[index_of(Kind::heap)] += {7, 700};
  const std::string profile = gunzip(written([&](auto& out) { render_pprof(report, out); }));
  std::array<int64_t, 2 * kKindCount> sums{};
  for (protozero::pbf_reader reader(profile); reader.next(2);) {
    protozero::pbf_reader sample = reader.get_message();
    REQUIRE(sample.next(2));
    size_t i = 0;
    for (const int64_t value : sample.get_packed_int64()) sums.at(i++) += value;
  }
  for (size_t i = 0; i < kKindCount; ++i) {
    CHECK(Amount{sums[2 * i], sums[2 * i + 1]} == report.totals[i]);
  }
}

TEST_CASE("folded stacks run from the outermost frame, for one kind", "[render]") {
  const Report report = sample::trainer();
  CHECK(
      written([&](auto& out) { render_folded(report, out); }) ==
      "<module> (train.py:68);attach (train.py:19);_PyEval_EvalFrameDefault (python3) 132120576\n");
  CHECK(written([&](auto& out) { render_folded(report, out, Kind::fd); }) == "[no stack] 3\n");
}

TEST_CASE("JUnit tells failures, errors and known findings apart", "[render]") {
  const auto counts = [](const GateResult& gate) {
    const std::string xml = written([&](auto& out) { render_junit(sample::trainer(), gate, out); });
    CHECK(occurrences(xml, R"(name="shm leak at train.py in attach")") == 1);
    return std::vector{occurrences(xml, "<testcase "), occurrences(xml, "<failure "),
                       occurrences(xml, "<error "), occurrences(xml, "<skipped ")};
  };
  CHECK(counts({.failing = {0}, .over_budget = {"fd"}, .cannot_judge = {"crashed"}}) ==
        std::vector<size_t>{3, 2, 1, 0});
  CHECK(counts({.excused = {{0, GateResult::kKnown}}}) == std::vector<size_t>{2, 0, 0, 1});
}

TEST_CASE("in Markdown the job's text stays text, and home folders are left out", "[render]") {
  Report report = sample::trainer();
  report.warnings = {"cannot read /home/ann/a.py, /mnt/nfs/home/bo/b.py or /root/c.py: ``` <b>"};
  report.findings[0].test = "```\n# heading";
  const std::string text = written([&](auto& out) { render_markdown(report, "", out); });
  CHECK(occurrences(text, "Warning: ```` cannot read ~/a.py, ~/b.py or ~/c.py: ``` <b> ````") == 1);
  CHECK(occurrences(text, "\n````text\n") == 1);
  CHECK(occurrences(text, "\n# heading") == 0);
}

TEST_CASE("hostile names reach no output raw", "[render]") {
  const Report report = sample::hostile();
  const GateResult gate = {.failing = {0},
                           .over_budget = {sample::hostile_name()},
                           .cannot_judge = {sample::hostile_name()}};
  const std::string xml = written([&](auto& out) { render_junit(report, gate, out); });
  const std::string page = written([&](auto& out) { render_html(report, out); });
  const std::string folded = written([&](auto& out) { render_folded(report, out); });
  std::istringstream all(xml + page + folded + written([&](auto& out) {
                           render_text(report, {}, out);
                           render_text(report, {false, 0, true, ""}, out);
                           render_check(report, gate, {}, out);
                           render_json(report, out);
                           render_markdown(report, "", out);
                         }));
  for (std::string line; std::getline(all, line);) REQUIRE(line == printable(line));

  CHECK(occurrences(xml + page, "<img") == 0);
  // XML allows that only in an attribute.
  CHECK(occurrences(std::regex_replace(xml, std::regex(R"( \w+="[^"<]*")"), ""), "]]>") == 0);
  CHECK(occurrences(page, "</script>") == 2);
  CHECK(occurrences(folded, ";") == 2);
  CHECK(occurrences(folded, "\n") == 1);
  CHECK(occurrences(gunzip(written([&](auto& out) { render_pprof(report, out); })), "\x1b[2J") ==
        0);
  const std::string parsed = json_of(report)["warnings"][0];
  CHECK(parsed.starts_with(sample::hostile_name().substr(0, sample::hostile_name().find('\xff'))));
}

TEST_CASE("the flame graph merges callers and leaves out reservations", "[render]") {
  Report report = sample::trainer();
  sample::add_site(report, Kind::mmap, {1, 4096}, {3, 2});
  json data = json::parse(page_data(report, ""));
  const json flame = data["kinds"][index_of(Kind::mmap)]["flames"]["end"];
  REQUIRE(flame.size() == 5 * 3);
  CHECK(flame[2] == (378 << 20) + 4096);
  CHECK(flame[5] == flame[2]);
  CHECK(data["labels"][flame[4].get<size_t>()][0] == "<module>");
  CHECK(data["shared"]["items"][0][0] == "/job_4121_data_*_0");
}

TEST_CASE("the page stays under 5 MB for thousands of deep stacks", "[render]") {
  Report report = sample::trainer();
  for (int i = 0; i < 20000; ++i) {
    sample::own(report, std::string(60, '<') + std::to_string(i), "/no/such/file.py", i + 1);
  }
  std::mt19937 random(report.frames.size());
  for (int i = 0; i < 3000; ++i) {
    std::vector<FrameId> stack(200);
    for (FrameId& id : stack) id = static_cast<FrameId>(random() % report.frames.size());
    report.findings.push_back(report.findings[0]);
    report.findings.back().sites = {sample::add_site(report, kKinds[i % 3], {1, 1 + i}, stack).id};
    report.processes.push_back(report.processes[0]);
  }
  report.warnings.assign(5000, std::string(500, 'w'));
  CHECK(written([&](auto& out) { render_html(report, out); }).size() < 5'000'000);
}

}  // namespace
}  // namespace leakline
