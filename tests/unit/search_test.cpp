// The search for keepers, and the choice of a holder, on a made-up heap.
#include <random>

#include "report/base/words.h"
#include "report/keepers/naming.h"
#include "tests/unit/catch.h"
#include "tests/unit/made_up_heap.h"

namespace leakline {
namespace {

struct LeakyJob {
  Address leak() {
    const Address block = heap.leaf(1);
    targets.push_back({block, block + 1});
    return block;
  }
  Address fill(Address list, int count) {
    for (int index = 0; index < count; ++index) heap.append(list, leak());
    heap.growing.insert(list);
    return list;
  }

  // Each as its path, with a question mark unless it is certain.
  std::vector<std::string> keepers(const WalkOptions& options = {}) {
    HeapWalk walk(heap.readers(), heap.names, targets, options);
    walk.add_lasting_roots();
    walk.add_frames();
    walk.run();
    nodes = walk.graph.nodes.size();
    const std::vector<EdgeId> into = walk.graph.edges_into();
    std::vector<std::string> paths;
    for (const Holder& holder : choose_holders(walk, walk.graph.routes(), into, walk.targets)) {
      const Keeper keeper = name_keeper(walk, into, holder).value_or(Keeper{{"unnamed"}});
      paths.push_back(joined({keeper.path.begin() + 1, keeper.path.end()}, "") +
                      (keeper.certain ? "" : "?"));
      copies = keeper.copies;
    }
    return paths;
  }

  MadeUpHeap heap;
  Address main = heap.function("main");
  std::vector<Target> targets;
  size_t nodes = 0;
  int64_t copies = 0;
};

using Paths = std::vector<std::string>;

TEST_CASE_METHOD(LeakyJob, "the container that grows is the keeper", "[keepers]") {
  const Address meter = heap.set(main, "meter", heap.object());
  const Address history = fill(heap.set(meter, "history", heap.list()), 50);
  heap.set(main, "latest", heap.append(history, leak()));
  CHECK(keepers() == Paths{"meter.history"});
}

TEST_CASE_METHOD(LeakyJob, "a variable of many threads is one keeper", "[keepers]") {
  const int threads = GENERATE(2, 3, 64);
  for (int thread = 0; thread < threads; ++thread)
    fill(heap.set(heap.function("work"), "results", heap.list()), 1 + 128 / threads / 2);
  CHECK(keepers() == Paths{"results"});
  CHECK(copies == threads);
}

TEST_CASE_METHOD(LeakyJob, "two holders of the same things are both named", "[keepers]") {
  fill(heap.set(main, "order", heap.list()), 50);
  const Address index = heap.set(heap.set(main, "store", heap.object()), "index", heap.list());
  for (const Target& target : targets) heap.append(index, target.begin);
  SECTION("if both grow") {
    heap.growing.insert(index);
    CHECK(keepers() == Paths{"order", "store.index"});
  }
  SECTION("if neither is seen to grow") {
    heap.growing.clear();
    CHECK(keepers() == Paths{"order?", "store.index?"});
  }
  SECTION("but a nearer one that does not grow is only a copy") {
    heap.growing = {index};
    CHECK(keepers() == Paths{"store.index"});
  }
}

TEST_CASE_METHOD(LeakyJob, "holders of a part each are all named", "[keepers]") {
  const Address log = heap.set(main, "log", heap.object());
  fill(heap.set(log, "train", heap.list()), 40);
  fill(heap.set(log, "valid", heap.list()), 35);
  fill(heap.set(log, "test", heap.list()), 30);
  CHECK(keepers() == Paths{"log.train", "log.valid", "log.test"});
}

TEST_CASE_METHOD(LeakyJob, "an object on the way to many holders is not named for them",
                 "[keepers]") {
  const Address loop = heap.set(main, "loop", heap.object());
  for (int task = 0; task < 12; ++task)
    fill(heap.set(loop, "task" + std::to_string(task), heap.list()), 10);
  CHECK(keepers().empty());
}

TEST_CASE_METHOD(LeakyJob, "a holder with a bound yields to one without", "[keepers]") {
  fill(heap.set(heap.set(main, "state", heap.object()), "all", heap.list()), 50);
  const Address recent = heap.set(main, "recent", heap.list(1000));
  for (const Target& target : targets) heap.append(recent, target.begin);
  heap.growing.insert(recent);
  CHECK(keepers() == Paths{"state.all"});
}

TEST_CASE_METHOD(LeakyJob, "the head of a chain is its keeper", "[keepers]") {
  Address newest = heap.object("Link");
  for (int step = 0; step < 100; ++step) {
    const Address link = heap.object("Link");
    heap.set(link, "previous", std::exchange(newest, link));
    heap.set(link, "data", leak());
  }
  heap.set(main, "newest", newest);
  CHECK(keepers() == Paths{"newest?"});
}

TEST_CASE_METHOD(LeakyJob, "a large container that leads to no target is only sampled",
                 "[keepers]") {
  const Address samples = heap.set(main, "samples", heap.list());
  for (int index = 0; index < 200'000; ++index) heap.append(samples, heap.object());
  fill(heap.set(heap.set(main, "trainer", heap.object()), "history", heap.list()), 50);
  CHECK(keepers() == Paths{"trainer.history"});
  CHECK(nodes < 2000);
}

TEST_CASE_METHOD(LeakyJob, "a library's container that grows goes before the others", "[keepers]") {
  for (int module = 0; module < 400; ++module) {
    const Address table = heap.set(heap.library(), "table", heap.list());
    for (int entry = 0; entry < 300; ++entry)
      heap.set(heap.set(heap.append(table, heap.object()), "a", heap.object()), "b", heap.object());
  }
  const Address cache = fill(heap.set(heap.library(), "cache", heap.list()), 0);
  for (int entry = 0; entry < 50; ++entry) {
    Address inner = heap.append(cache, heap.object());
    for (const char* name : {"a", "b", "c", "d"}) inner = heap.set(inner, name, heap.object());
    heap.set(inner, "data", leak());
  }
  CHECK(keepers({.steps = 400'000}) == Paths{"cache"});
  heap.growing.clear();
  CHECK(keepers({.steps = 400'000}).empty());
}

TEST_CASE_METHOD(LeakyJob, "a large keeper is found however few of its items are targets",
                 "[keepers]") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const unsigned one_in = GENERATE(1, 20, 3000);
  const Address rows = fill(heap.set(main, "rows", heap.list()), 0);
  for (int index = 0; index < 40'000; ++index)
    heap.set(heap.append(rows, heap.object()), "data",
             random() % one_in == 0 ? leak() : heap.leaf(1));
  CHECK(keepers({.breadth = 4096}) == Paths{"rows"});
  CHECK((one_in > 20 || nodes < 10'000));
}

}  // namespace
}  // namespace leakline
