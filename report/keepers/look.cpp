#include "report/keepers/look.h"

#include <thread>

#include "report/keepers/filler.h"
#include "report/keepers/naming.h"
#include "report/keepers/notebook.h"
#include "report/keepers/rising_lines.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

using namespace std::chrono_literals;

// We may share a cgroup with a job that is running out of memory.
size_t memory_budget(const Ledger& ledger) {
  constexpr int64_t kMost = 160 << 20;
  int64_t budget = kMost;
  for (const Limit limit : {Limit::memory, Limit::memory_high}) {
    if (const int64_t room = ledger.room[static_cast<size_t>(limit)]; room > 0)
      budget = std::min(budget, room / 4);
  }
  return budget;
}

class Looker {
 public:
  Looker(const Job& job, int process, WatchedLedger& watched, const format::Guide& guide,
         const LookOptions& options)
      : job_(job),
        ledger_(*job.ledger_of(process)),
        watched_(watched),
        guide_(guide),
        options_(options),
        lines_(rising_lines(job, process, options.since)),
        memory_(ledger_.identity.pid, options.open_memory) {
    memory_.on_fetch = options.on_fetch;
  }

  void look(size_t budget, Look& look) {
    most_blocks_ = budget / 8 / sizeof(RecordedBlock);
    std::vector<Target> targets = list_targets();
    NativeBlocks native(memory_, guide_, heap_);
    const auto is_own_file = [&](const std::string& path) {
      return job_.symbolizer.is_own_python_file(path);
    };
    Walk walk(memory_, guide_, native, std::move(targets),
              {.bytes = budget * 3 / 4,
               .is_own_file = is_own_file,
               .is_called_off = options_.is_called_off,
               .is_hasty = options_.is_hasty});
    look.notebook = read_notebook(memory_, walk.python, job_.trace.stacks);
    const auto started = std::chrono::steady_clock::now();
    walk.run();
    if (walk.saw_everything) walk.add_garbage();
    if (walk.is_cut_short) look.obstacle = "the look reached its budget of time or memory";
    const Routes routes = walk.graph.routes();
    into_ = walk.graph.edges_into();
    std::vector<std::vector<Target>> by_line(lines_.size());
    for (const Target& target : walk.targets) {
      if (target.form != Target::Form::pool) by_line[target.line].push_back(target);
    }
    // A leak's container gets longer meanwhile.
    std::this_thread::sleep_until(started + 250ms);
    memory_.refresh();
    for (size_t line = 0; line < lines_.size(); ++line) {
      Sighting sighting{.held = lines_[line].held};
      for (const auto& [cell, rise] : lines_[line].cells) sighting.cells.push_back(cell);
      const Tree tree = grow_tree(walk.graph, routes, into_, by_line[line]);
      add_keeper(walk, tree, by_line[line], sighting);
      if (!sighting.keeper && walk.saw_everything && !walk.is_cut_short && !lines_[line].is_pool)
        explain_unreached(walk, routes, by_line[line], sighting);
      look.sightings.push_back(std::move(sighting));
    }
  }

 private:
  std::vector<RecordedBlock> list_blocks() {
    std::set<Ref> wanted;
    for (const RisingLine& line : lines_) {
      for (const auto& [cell, rise] : line.cells) wanted.insert(cell);
    }
    memory_.refresh();
    return read_recorded_blocks(memory_, guide_, most_blocks_,
                                [&](Ref cell) { return wanted.contains(cell); });
  }

  std::vector<Target> list_targets() {
    const std::vector<RecordedBlock> earlier = list_blocks();
    std::this_thread::sleep_for(50ms);
    heap_ = list_blocks();
    std::vector<Target> targets = targets_of(lines_, ledger_, earlier, heap_);
    std::erase_if(heap_, [](const RecordedBlock& block) { return !block.is_heap; });
    return targets;
  }

  void add_keeper(Walk& walk, const Tree& tree, std::span<const Target> targets,
                  Sighting& sighting) {
    const auto holder = choose_holder(walk, tree, targets, [&](NodeId id) {
      const Node& node = walk.graph.nodes[id];
      const PythonType* type = walk.python.type_of(node.address);
      return type != nullptr &&
             (node.sort == Sort::globals || type->name == walk.graph.type_of(id)) &&
             walk.python.length_of(node.address, type->family) > node.size;
    });
    if (!holder) return;
    const NodeId id = tree.trunk[holder->index];
    const auto [known, is_new] =
        named_.try_emplace(std::pair(id, holder->index < 2 ? tree.branches.at(id).edge : 0));
    if (is_new) {
      known->second.keeper = name_keeper(walk, into_, tree, *holder);
      if (known->second.keeper && known->second.keeper->length)
        find_filler(walk, id, known->second);
    }
    sighting.keeper = known->second.keeper;
    sighting.watch = known->second.watch;
    if (!sighting.keeper) return;
    sighting.keeper->certain = holder->is_certain;
    sighting.hint = hint_of(walk.graph, tree, *holder);
  }

  const std::vector<RecordedBlock>& blocks_afterwards() {
    if (!afterwards_) afterwards_ = list_blocks();
    return *afterwards_;
  }

  [[nodiscard]] const Cell* cell_of(const std::vector<RecordedBlock>& blocks, Address begin) const {
    const auto block = std::ranges::lower_bound(blocks, begin, {}, &RecordedBlock::begin);
    return block != blocks.end() && block->begin == begin ? ledger_.cell(block->cell) : nullptr;
  }

  // The line that fills a container is the one that last replaced its buffer.
  void find_filler(Walk& walk, NodeId id, Sighting& sighting) {
    Keeper& keeper = *sighting.keeper;
    const Address container = walk.graph.nodes[id].address;
    const Address slot = walk.python.buffer_slot(container, walk.python.family_of(container));
    const Cell* cell = cell_of(heap_, walk.containers[id].buffer);
    if (cell == nullptr) cell = cell_of(blocks_afterwards(), memory_.read(slot));
    // A sample of the small objects may have been handed on from one object to another.
    if (const auto line = cell != nullptr && cell->pool() != Pool::python
                              ? job_.facts.blame(cell->stack)
                              : std::nullopt) {
      keeper.grown_at = job_.symbolizer.frames()[*line];
      keeper.is_growth_observed = true;
      return;
    }
    const Address type_slot = container + walk.python.layout.object_type;
    sighting.watch = watched_.watch_growth({type_slot, memory_.read(type_slot), slot});
    std::set<std::string> files;
    for (const auto& [root, file] : walk.files) files.insert(file);
    keeper.grown_at = find_filler_in_source(keeper, {files.begin(), files.end()});
  }

  // What was released during the walk had every right to be out of reach.
  void explain_unreached(const Walk& walk, const Routes& routes, std::span<const Target> targets,
                         Sighting& sighting) {
    constexpr size_t kFewestTargets = 8;
    double whole = 0;
    double unseen = 0;
    double garbage = 0;
    const Target* example = nullptr;
    for (const Target& target : targets) {
      const bool is_garbage = target.node != kNowhere && routes.cost[target.node] == kNowhere;
      const bool lasts =
          target.form == Target::Form::block &&
          std::ranges::binary_search(blocks_afterwards(), target.begin, {}, &RecordedBlock::begin);
      whole += target.weight;
      unseen += target.node == kNowhere && lasts ? target.weight : 0;
      garbage += is_garbage ? target.weight : 0;
      if (is_garbage && (example == nullptr || target.weight > example->weight)) example = &target;
    }
    if (example != nullptr && garbage >= whole / 2)
      sighting.cycle = name_cycle(walk.graph, into_, example->node);
    // The JVM's and Julia's objects are not walked, and nor is the stack of a thread that is
    // running.
    sighting.is_unreferenced =
        unseen >= 0.9 * whole && targets.size() >= kFewestTargets && guide_.interpreter != 0 &&
        ledger_.runtimes == 1U << static_cast<int>(Language::python) && memory_.is_alive();
  }

  const Job& job_;
  const Ledger& ledger_;
  WatchedLedger& watched_;
  const format::Guide& guide_;
  const LookOptions& options_;
  std::vector<RisingLine> lines_;
  ProcessMemory memory_;
  size_t most_blocks_ = 0;
  std::vector<RecordedBlock> heap_;
  std::vector<EdgeId> into_;
  std::optional<std::vector<RecordedBlock>> afterwards_;
  std::map<std::pair<NodeId, EdgeId>, Sighting> named_;
};

}  // namespace

Look take_look(const Job& job, int process, WatchedLedger& ledger, const LookOptions& options) {
  constexpr size_t kLeastBudget = 24 << 20;
  Look look{ledger.identity().id, clock_ns(CLOCK_REALTIME)};
  const std::optional<format::Guide> guide = ledger.guide();
  const size_t budget = memory_budget(*job.ledger_of(process));
  try {
    if (!guide) throw Unreadable("another release of leakline traces it");
    if (budget < kLeastBudget) throw Unreadable("too little memory is left");
    Looker(job, process, ledger, *guide, options).look(budget, look);
  } catch (const Unreadable& why) {
    look.obstacle = std::string("its memory could not be read: ") + why.what();
  } catch (const std::bad_alloc&) {
    look.obstacle = "leakline ran out of memory";
  }
  return look;
}

}  // namespace leakline
