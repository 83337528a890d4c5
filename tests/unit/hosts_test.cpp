#include <random>
#include <sstream>

#include "report/analyze/gate/gate.h"
#include "report/hosts/merger.h"
#include "report/hosts/roll_call.h"
#include "report/knowledge/ray.h"
#include "report/render/html.h"
#include "report/render/json.h"
#include "report/render/text.h"
#include "report/render/verdict.h"
#include "tests/unit/catch.h"
#include "tests/unit/sample_report.h"

namespace leakline {
namespace {

using NodeList = std::vector<std::string>;

// Its one process leaks so many bytes a step at each of those lines.
Assessment host_that_leaks(int rank, const std::map<int, int>& lines) {
  Assessment host;
  Report& report = host.report;
  report.seconds = 10 + rank % 7;
  report.processes.push_back({.job = static_cast<uint64_t>(rank) + 1,
                              .host = "node" + std::to_string(rank),
                              .rank = rank,
                              .ended = report.seconds});
  host.standing.attendance.ranks = {rank};
  for (const auto& [line, bytes] : lines) {
    const FrameId frame =
        sample::own(report, "step", "/" + std::to_string(rank) + "/train.py", line);
    const int site = sample::add_site(report, Kind::heap, {1, bytes}, {frame}).id;
    report.findings.push_back(
        {.reasons = {Reason::growing},
         .kinds = {Kind::heap},
         .sites = {site},
         .blame = frame,
         .processes = {0},
         .leaking_ranks = {rank},
         .contributions = {{Reason::growing, Kind::heap, frame, {0}, true, {1, bytes}, bytes}},
         .bytes_per_second = bytes,
         .seconds_to_limit = 1e9 / bytes,
         .grown = {1, bytes}});
  }
  return host;
}

Assessment merged(const std::vector<Assessment>& hosts) {
  Merger merger(Summary::kTop, 16);
  for (const Assessment& host : hosts)
    merger.add(parse_summary(serialize({.assessment = reduced(host)})).assessment);
  return std::move(merger).finish();
}

std::string every_format_of(const Report& report) {
  std::ostringstream out;
  render_text(report, {.verbose = true}, out);
  render_json(report, out);
  render_html(report, out, "");
  return out.str() + render_verdict(report);
}

TEST_CASE("merged findings have the sums and the ranks of their hosts", "[hosts]") {
  std::mt19937 random(GENERATE(1, 2, 3));
  std::vector<Assessment> hosts;
  std::map<int, std::map<int, int>> by_line_and_rank;
  for (int rank = 0; rank < 150; ++rank) {
    std::map<int, int> lines;
    for (int line = 1; line <= 4; ++line) {
      if (random() % 5 < static_cast<unsigned>(line))
        by_line_and_rank[line][rank] = lines[line] = static_cast<int>(random() % 1000) + 1;
    }
    hosts.push_back(host_that_leaks(rank, lines));
  }
  std::ranges::shuffle(hosts, random);
  const Report report = merged(hosts).report;
  CHECK(std::ssize(report.processes) + report.unlisted == 150);
  REQUIRE(report.findings.size() == by_line_and_rank.size());
  for (const Finding& finding : report.findings) {
    std::vector<int> ranks;
    int sum = 0;
    int most = 0;
    for (const auto& [rank, bytes] : by_line_and_rank.at(report.frames.at(*finding.blame).line)) {
      ranks.push_back(rank);
      sum += bytes;
      most = std::max(most, bytes);
    }
    CHECK(finding.leaking_ranks == ranks);
    CHECK(finding.clean_ranks.size() == 150 - ranks.size());
    CHECK(std::ssize(finding.processes) + finding.unlisted == std::ssize(ranks));
    CHECK(finding.bytes_per_second == sum);
    CHECK(finding.seconds_to_limit == 1e9 / most);
    CHECK(report.sites.at(finding.sites.front()).amount.bytes == sum);
  }
}

TEST_CASE("a baseline catches one worse rank among more than are listed", "[hosts]") {
  std::vector<Assessment> hosts;
  hosts.reserve(200);
  for (int rank = 0; rank < 200; ++rank) hosts.push_back(host_that_leaks(rank, {{1, 100}}));
  const Baseline baseline(merged(hosts).report);
  CHECK(judge(merged(hosts), {}, baseline).exit_code() == 0);
  hosts.back() = host_that_leaks(199, {{1, 200}});
  CHECK(judge(merged(hosts), {}, baseline).exit_code() == 1);
}

TEST_CASE("a doubt of the last of many hosts reaches the gate", "[hosts]") {
  std::vector<Assessment> hosts;
  for (int rank = 0; rank < 100; ++rank) {
    Report& report = hosts.emplace_back(host_that_leaks(rank, {})).report;
    report.warnings = {"warning " + std::to_string(rank)};
    report.explanations = {{.cause = Cause::unexplained, .library = "lib" + std::to_string(rank)}};
  }
  CHECK(judge(merged(hosts), {}, {}).exit_code() == 0);
  Assessment& last = hosts.back();
  SECTION("growth") { last.report.explanations.front().to_decide = "run it for longer"; }
  SECTION("a gap") { last.report.complete = false; }
  SECTION("a failure") { last.standing.doubts = {"the command failed"}; }
  CHECK(judge(merged(hosts), {}, {}).exit_code() == 3);
}

TEST_CASE("peaks add up only where they coincide", "[hosts]") {
  std::vector<Assessment> hosts = {host_that_leaks(0, {}), host_that_leaks(7, {})};
  hosts[0].report.memory = {true, 100, 900, 100, 2, {{0, 100}, {10, 100}}};
  hosts[1].report.memory = {true, 100, 500, 100, 8, {{0, 100}, {10, 100}}};
  CHECK(merged(hosts).report.memory.peak == 1000);
}

TEST_CASE("a damaged summary is refused, or gives a report", "[hosts]") {
  const std::string text = serialize({.assessment = reduced({sample::hostile()})});
  CHECK(serialize(parse_summary(text)) == text);
  std::mt19937 random(1);
  int accepted = 0;
  for (int attempt = 0; attempt < 300; ++attempt) {
    std::string damaged = text;
    const size_t number = damaged.find_first_of("0123456789", random() % damaged.size());
    damaged.insert(std::min(number, damaged.size()), std::array{"-", "7", "99999"}[random() % 3]);
    try {
      accepted +=
          every_format_of(merged({parse_summary(damaged).assessment}).report).empty() ? 0 : 1;
    } catch (const Unreadable&) {
      continue;
    }
  }
  CHECK(accepted > 100);
  CHECK(accepted < 300);
}

TEST_CASE("a verdict fits a termination log, with the line and the keeper first", "[hosts]") {
  Report report = sample::trainer("/" + std::string(5000, 'd') + "/train.py");
  report.findings[0].keeper = {.path = {"module __main__", "history"},
                               .type = std::string(5000, 't')};
  report.findings.resize(50, report.findings[0]);
  const std::string verdict = render_verdict(report);
  CHECK(verdict.size() <= kLongestVerdict);
  CHECK(verdict.find("train.py:19") < 1000);
  CHECK(verdict.find("history") < 1000);
}

TEST_CASE("Slurm's lists of nodes", "[hosts]") {
  CHECK(expand_node_list("login,gpu[08-10,12]") ==
        NodeList{"login", "gpu08", "gpu09", "gpu10", "gpu12"});
  CHECK(expand_node_list("r[1-2]n[9-10]-ib") ==
        NodeList{"r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"});
  for (const char* wrong : {"", ",", "a[", "a[]", "a[2-1]", "a[1-]", "a[1",
                            "a[0-18446744073709551615]", "a[1-999][1-999]"})
    CHECK(expand_node_list(wrong).empty());
  std::mt19937 random(1);
  for (int attempt = 0; attempt < 2000; ++attempt) {
    std::string list(random() % 12, ' ');
    for (char& letter : list) letter = "n[]-,019"[random() % 8];
    for (const std::string& name : expand_node_list(list))
      REQUIRE((!name.empty() && name.find_first_of("[,") == std::string::npos));
  }
}

TEST_CASE("a Ray worker's title names its actor or task", "[hosts]") {
  CHECK(actor_or_task_in("ray::Trainer.step") == "ray::Trainer");
  CHECK(actor_or_task_in("ray::MapBatches(io.read)") == "ray::MapBatches(io.read)");
  CHECK(actor_or_task_in("ray::IDLE").empty());
}

}  // namespace
}  // namespace leakline
