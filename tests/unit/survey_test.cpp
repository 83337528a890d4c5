// The parts of a survey that need no process: trends, weights, tracks, chains and refusals.
#include <random>

#include "report/survey/chain.h"
#include "report/survey/refusal.h"
#include "report/survey/tracks.h"
#include "report/survey/trend.h"
#include "tests/unit/catch.h"
#include "tests/unit/made_up_heap.h"

namespace leakline {
namespace {

template <class Value>
Trend trend_of_33(Value value_at) {
  std::vector<Point> readings;
  for (int second = 0; second <= 32; ++second)
    readings.push_back({static_cast<double>(second), static_cast<double>(value_at(second))});
  return trend_of(readings);
}

TEST_CASE("a leak is steady, and has its rate, under a sawtooth and noise", "[survey]") {
  std::mt19937 random(7);
  for (int round = 0; round < 500; ++round) {
    const unsigned period = 2 + random() % 5;
    const Trend trend = trend_of_33(
        [&](int second) { return 100 * second + second % period * 40 + random() % 50; });
    REQUIRE(trend.is_steady);
    REQUIRE(trend.per_second == Approx(100).epsilon(0.1));
  }
}

TEST_CASE("a sawtooth, noise and what has levelled off are not steady", "[survey]") {
  std::mt19937 random(7);
  for (int round = 0; round < 2000; ++round) {
    const double period = 1.1 + static_cast<double>(random() % 240) / 10;
    const auto phase = static_cast<double>(random() % 100);
    const int level = static_cast<int>(random() % 23);
    REQUIRE_FALSE(
        trend_of_33([&](int second) { return std::fmod(second + phase, period); }).is_steady);
    REQUIRE_FALSE(trend_of_33([&](int /*second*/) { return random() % 1000; }).is_steady);
    REQUIRE_FALSE(trend_of_33([&](int second) { return std::min(second, level); }).is_steady);
  }
}

TEST_CASE("one torn reading does not hide a leak", "[survey]") {
  const int torn = GENERATE(range(1, 32));
  CHECK(trend_of_33([&](int second) { return second == torn ? 0 : 50 + second; }).is_steady);
}

Node node_at(MadeUpHeap& heap, Address address) {
  const Object object = heap.object_at(address).value_or(Object{});
  return {.address = address, .type = object.type, .size = object.size, .kind = object.kind};
}

TEST_CASE("an item weighs what only it leads to", "[survey]") {
  MadeUpHeap heap;
  const Address model = heap.object("Model");
  heap.set(model, "weights", heap.leaf(1 << 30));
  const Address history = heap.set(model, "history", heap.list());
  const bool are_linked = GENERATE(false, true);
  const int length = GENERATE(4, 20, 1000);
  Address last = model;
  for (int step = 0; step < length; ++step) {
    const Address item = heap.append(history, heap.object());
    heap.set(item, "model", model);
    heap.set(item, "output", heap.leaf(5000));
    if (are_linked) heap.set(item, "previous", std::exchange(last, item));
  }
  CHECK(weigh_an_item(heap.readers(), heap.names, node_at(heap, history), length).bytes() ==
        Approx(5000).epsilon(0.01));
}

struct FollowedJob {
  void read() {
    Census census(heap.readers(), heap.names, true, INFINITY, SIZE_MAX);
    census.walk.add_frames();
    census.take();
    tracks.add(census, readings, readings, true);
    ++readings;
  }
  [[nodiscard]] std::map<std::string, double> steady_rates() const {
    std::map<std::string, double> rates;
    for (const auto& [key, track] : tracks.all) {
      if (const Trend trend = trend_of(track.amounts); trend.is_steady)
        rates[track.name()->naming.keeper.path.back()] = trend.per_second;
    }
    return rates;
  }

  MadeUpHeap heap;
  Address main = heap.function("main");
  Tracks tracks;
  int readings = 0;
};

using Rates = std::map<std::string, double>;

TEST_CASE_METHOD(FollowedJob, "a container keeps its name when a passing function has it too",
                 "[survey]") {
  const Address history = heap.set(heap.set(main, "meter", heap.object()), "history", heap.list());
  for (int step = 0; step < 33; ++step) {
    heap.append(history, heap.leaf(1));
    const Address update = heap.function("update");
    if (step % 4 == 0) heap.set(update, "values", history);
    read();
    heap.end(update);
  }
  CHECK(steady_rates() == Rates{{".history", 1}});
}

TEST_CASE_METHOD(FollowedJob, "two containers that take each other's addresses are kept apart",
                 "[survey]") {
  const std::array<Address, 2> places = {heap.list(), heap.list()};
  for (int step = 0; step < 33; ++step) {
    for (const Address list : places) heap.clear(list);
    for (int item = 0; item < 100 + 2 * step; ++item) heap.append(places[step % 2], heap.leaf(1));
    for (int item = 0; item < 90; ++item) heap.append(places[1 - step % 2], heap.leaf(1));
    heap.set(main, "rebuilt", places[step % 2]);
    heap.set(main, "batch", places[1 - step % 2]);
    read();
  }
  CHECK(steady_rates() == Rates{{"rebuilt", 2}});
}

TEST_CASE_METHOD(FollowedJob, "what a sample's items share is counted once", "[survey]") {
  const Address tasks = heap.set(main, "tasks", heap.list());
  const Address waiters = heap.list();
  for (int task = 0; task < 20'000; ++task)
    heap.set(heap.append(tasks, heap.object()), "waiters", waiters);
  for (int step = 0; step < 33; ++step) {
    heap.append(waiters, heap.leaf(1));
    read();
  }
  CHECK(steady_rates() == Rates{{".waiters", 1}});
}

TEST_CASE("a chain grows only if its new links lead to its old ones", "[survey]") {
  MadeUpHeap heap;
  const bool is_kept = GENERATE(true, false);
  Address head = heap.object("Link");
  Chain chain;
  for (int reading = 0; reading < 16; ++reading) {
    if (!is_kept) head = heap.object("Link");
    for (int step = 0; step < 30; ++step) {
      const Address link = heap.object("Link");
      heap.set(link, "previous", std::exchange(head, link));
      heap.set(link, "data", heap.leaf(1000));
    }
    chain.measure(heap.readers(), heap.names, {node_at(heap, head)}, reading);
  }
  CHECK(trend_of(chain.gained).per_second == (is_kept ? 30 : 0));
  CHECK(chain.link.bytes() == Approx(1000).epsilon(0.05));
}

TEST_CASE("a refusal names what would lift it", "[survey]") {
  using Catch::Contains;
  const auto explained = [](int64_t ours, int64_t its, bool is_dumpable, int64_t scope) {
    return explain_refusal({42, ours, its, is_dumpable, scope});
  };
  CHECK_THAT(explained(1000, 1001, true, 0),
             Contains("user 1001") && Contains("sudo leakline why 42"));
  CHECK_THAT(explained(1000, 1000, false, 0), Contains("not dumpable"));
  CHECK_THAT(explained(1000, 1000, true, 1), Contains("ancestors") && Contains("ptrace_scope=0"));
  CHECK_THAT(explained(1000, 1000, true, 2), !Contains("ancestors") && Contains("CAP_SYS_PTRACE"));
  CHECK_THAT(explained(1000, 1000, true, 3), Contains("nobody") && !Contains("sudo"));
  CHECK_THAT(explained(0, 1000, true, 0), Contains("CAP_SYS_PTRACE") && !Contains("sudo"));
}

}  // namespace
}  // namespace leakline
