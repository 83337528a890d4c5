#include "report/keepers/look.h"

#include <thread>

#include "report/keepers/filler.h"
#include "report/keepers/hints.h"
#include "report/keepers/java/reader.h"
#include "report/keepers/java/request.h"
#include "report/keepers/julia/reader.h"
#include "report/keepers/library_state.h"
#include "report/keepers/naming.h"
#include "report/keepers/native/reader.h"
#include "report/keepers/python/notebook.h"
#include "report/keepers/python/reader.h"
#include "report/keepers/python/recipients.h"
#include "report/keepers/reachability.h"
#include "report/keepers/rising_lines.h"
#include "report/keepers/unreached.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

using namespace std::chrono_literals;

// To show that nothing points to an object takes a walk of everything, which is 6 s for PyTorch.
constexpr double kThoroughCpuSeconds = 12;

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
    const auto is_own_file = [&](const std::string& path) {
      return job_.symbolizer.is_own_python_file(path);
    };
    Names names;
    PythonReader python(memory_, guide_, names, is_own_file);
    NativeReader native(memory_, guide_, names, heap_, is_own_file);
    const auto is_called_off = [&] {
      return !memory_.is_alive() || (options_.is_called_off && options_.is_called_off());
    };
    const JavaWalk java_walk = walk_java_heap(watched_, memory_, targets, is_called_off);
    JavaReader java(java_walk, names);
    JuliaReader julia(memory_, guide_, names, is_own_file);
    HeapWalk walk(
        {&python, &java, &julia, &native}, names, std::move(targets),
        {.cpu_seconds = options_.is_thorough ? kThoroughCpuSeconds : WalkOptions{}.cpu_seconds,
         .bytes = budget * 3 / 4,
         .is_called_off = is_called_off,
         .is_hasty = options_.is_hasty});
    look.notebook = read_notebook(memory_, python.python, job_.trace.stacks);
    const auto started = std::chrono::steady_clock::now();
    walk.add_lasting_roots();
    if (!std::ranges::all_of(lines_, &RisingLine::is_of_objects)) walk.add_binaries();
    // Listing the roots above takes as long as many of the job's steps, each of which may replace a
    // variable's value. So the cached pages are dropped before the frames are read.
    memory_.refresh();
    walk.add_frames();
    walk.run();
    walk.saw_everything = walk.saw_everything && memory_.is_alive();
    if (walk.saw_everything) walk.add_garbage();
    if (walk.is_cut_short || java_walk.is_cut_short)
      look.obstacle = "the look reached its budget of time or memory";
    const Routes routes = walk.graph.routes();
    into_ = walk.graph.edges_into();
    std::vector<std::vector<Target>> by_line(lines_.size());
    for (const Target& target : walk.targets) {
      if (target.form != Target::Form::pool) by_line[target.line].push_back(target);
    }
    // Wait, so that a leaking container has time to get longer than the walk saw it.
    std::this_thread::sleep_until(started + 250ms);
    memory_.refresh();
    PythonDefinitions& definitions = definitions_.emplace(memory_, python.python, is_own_file);
    look.python = definitions.version();
    look.collected_types = files_of_collected_types(walk, routes, definitions);
    for (size_t line = 0; line < lines_.size(); ++line) {
      Sighting sighting{.held = lines_[line].held};
      for (const auto& [cell, rise] : lines_[line].cells) sighting.cells.push_back(cell);
      add_keeper(walk, routes, by_line[line], sighting);
      look.sightings.push_back(std::move(sighting));
    }
    if (guide_.has_collected_heap()) {
      measure_reachability(walk, routes, java_walk, by_line, look);
    } else if (walk.saw_everything && !walk.is_cut_short) {
      explain_unreached(walk, routes, python, by_line, look);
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

  void add_keeper(const HeapWalk& walk, const Routes& routes, std::span<const Target> targets,
                  Sighting& sighting) {
    for (const Holder& holder : choose_holders(walk, routes, into_, targets)) {
      const Sighting& named = name_once(walk, holder);
      if (!named.keeper) continue;
      const std::string state = file_of_library_state(walk, holder, *definitions_);
      if (!sighting.keeper) {
        sighting.watch = named.watch;
        sighting.filler = named.filler;
        // The walk of a Java heap is over by now, and so cannot tell.
        sighting.is_keeper_level =
            guide_.has_java_walker == 0 && named.keeper->length && !holder.has_grown;
        sighting.hint = hint_of(walk.graph, holder);
        sighting.library_state = state;
        if (!state.empty()) sighting.type = type_of_items(walk, holder, *definitions_);
      }
      if (state.empty()) sighting.library_state.clear();
      Keeper& keeper = sighting.keeper ? sighting.keeper->others.emplace_back(*named.keeper)
                                       : sighting.keeper.emplace(*named.keeper);
      keeper.certain = holder.is_certain;
    }
  }

  // The lines that share a holder get one name for it, whichever way led there.
  const Sighting& name_once(const HeapWalk& walk, const Holder& holder) {
    const NodeId first = holder.alike.empty() ? holder.node() : *holder.alike.begin();
    const auto [known, is_new] = named_.try_emplace(
        std::pair(first, holder.index < 2 ? holder.tree.branches.at(holder.node()).edge : 0));
    Sighting& named = known->second;
    if (!is_new) return named;
    named.keeper = name_keeper(walk, into_, holder);
    if (named.keeper && named.keeper->length) find_filler(walk, holder.node(), named);
    return named;
  }

  const std::vector<RecordedBlock>& blocks_afterwards() {
    if (!afterwards_) afterwards_ = list_blocks();
    return *afterwards_;
  }

  // The cell of the container's buffer; null if that block is not recorded. An address is soon
  // reused, so a listing of the blocks is trusted only if the container had the same buffer both
  // before and after it.
  const Cell* cell_of_buffer(const HeapWalk& walk, NodeId id) {
    constexpr int kMostListings = 4;
    const Node& node = walk.graph.nodes[id];
    const auto buffer = [&] {
      return walk.reader_of(node).container(node).value_or(Container{}).buffer;
    };
    const auto then = walk.containers.find(id);
    Address before = then == walk.containers.end() ? 0 : then->second.buffer;
    if (const Address now = buffer(); now != before && ++listings_ <= kMostListings) {
      before = now;
      afterwards_.reset();
    }
    const std::vector<RecordedBlock>& blocks = blocks_afterwards();
    memory_.forget(node.address, kPageBytes);
    const auto block = std::ranges::lower_bound(blocks, before, {}, &RecordedBlock::begin);
    return block != blocks.end() && block->begin == before && buffer() == before
               ? ledger_.cell(block->cell)
               : nullptr;
  }

  // The line that fills a container is the one that last replaced its buffer.
  void find_filler(const HeapWalk& walk, NodeId id, Sighting& sighting) {
    Keeper& keeper = *sighting.keeper;
    const Node& node = walk.graph.nodes[id];
    const Container now = walk.reader_of(node).container(node).value_or(Container{});
    const Cell* cell = cell_of_buffer(walk, id);
    // Two sorts of buffer do not show the filling line. A sampled small object may have been reused
    // for another object, and a table that an import made may never have had to grow since.
    if (const auto line = cell != nullptr && cell->pool() != Pool::python &&
                                  !job_.facts.is_loading_code(cell->stack)
                              ? job_.facts.blame(cell->stack)
                              : std::nullopt) {
      keeper.grown_at = job_.symbolizer.frames()[*line];
      keeper.is_growth_observed = true;
      sighting.filler = cell->ref;
      return;
    }
    if (now.type_slot != 0)
      sighting.watch =
          watched_.watch_growth({now.type_slot, memory_.read(now.type_slot), now.buffer_slot});
    keeper.grown_at = find_filler_in_source(keeper, users_sources(walk));
  }

  bool is_still_recorded(const Target& block) {
    return std::ranges::binary_search(blocks_afterwards(), block.begin, {}, &RecordedBlock::begin);
  }

  void measure_reachability(const HeapWalk& walk, const Routes& routes, const JavaWalk& java_walk,
                            const std::vector<std::vector<Target>>& by_line, Look& look) {
    const Reachability reachability(walk, routes, java_walk);
    const auto lasts = [&](const Target& target) { return is_still_recorded(target); };
    for (size_t line = 0; line < lines_.size(); ++line) {
      if (lines_[line].is_pool) continue;
      reachability.measure(by_line[line], lasts, look.sightings[line]);
      // A collector frees what no object keeps, so that is garbage and not lost.
      look.sightings[line].is_unreferenced &= !lines_[line].is_of_objects;
    }
  }

  void explain_unreached(const HeapWalk& walk, const Routes& routes, PythonReader& python,
                         const std::vector<std::vector<Target>>& by_line, Look& look) {
    // "Unreferenced" is claimed only in a pure Python process. The walk does not read the objects
    // of an unknown runtime, nor the stack of a native thread that is running.
    const bool is_only_python =
        guide_.interpreter != 0 && ledger_.runtimes == 1U << static_cast<int>(Language::python);
    const auto lasts = [&](const Target& target) {
      return is_only_python &&
             (target.form == Target::Form::block ? is_still_recorded(target)
                                                 : ledger_.cell(target.cell)->kind == Kind::fd);
    };
    UnreachedTargets unreached(walk, routes, into_, memory_, python, *definitions_);
    std::map<size_t, std::set<Address>> types;
    for (size_t line = 0; line < lines_.size(); ++line) {
      Sighting& sighting = look.sightings[line];
      if (sighting.keeper || lines_[line].is_pool) continue;
      Sighting explained = sighting;
      std::set<Address> found = unreached.explain(by_line[line], lasts, explained);
      if (!memory_.is_alive()) return;
      sighting = std::move(explained);
      if (!found.empty()) types[line] = std::move(found);
    }
    if (types.empty()) return;
    RecipientFinder finder(memory_, python.python, *definitions_);
    for (const auto& entry : types) {
      const auto may_be_leaked = [&](Address object) {
        const NodeId node = walk.graph.find(object);
        return entry.second.contains(definitions_->type_of(object)) &&
               (node == kNowhere || routes.cost[node] == kNowhere);
      };
      finder.find(users_frames_of(lines_[entry.first]), may_be_leaked, look.sightings[entry.first]);
    }
  }

  // Of the stack that rose most, innermost first.
  [[nodiscard]] std::vector<Frame> users_frames_of(const RisingLine& line) const {
    const Ref cell =
        std::ranges::max_element(line.cells, {}, &std::pair<const Ref, double>::second)->first;
    std::vector<Frame> frames;
    std::optional<FrameId> last;
    for (uint32_t stack = ledger_.cell(cell)->stack; stack != 0;
         stack = job_.trace.stacks.nodes()[stack].caller) {
      const std::optional<FrameId> own = job_.facts.blame(stack);
      if (own && own != std::exchange(last, own)) frames.push_back(job_.symbolizer.frames()[*own]);
    }
    return frames;
  }

  const Job& job_;
  const Ledger& ledger_;
  WatchedLedger& watched_;
  const format::Guide& guide_;
  const LookOptions& options_;
  std::vector<RisingLine> lines_;
  ProcessMemory memory_;
  std::optional<PythonDefinitions> definitions_;  // only during look()
  size_t most_blocks_ = 0;
  std::vector<RecordedBlock> heap_;
  int listings_ = 0;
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
