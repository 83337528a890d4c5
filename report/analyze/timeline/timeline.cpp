#include "report/analyze/timeline/timeline.h"

#include <numeric>

#include "interpose/format/settings.h"
#include "report/analyze/job/tools.h"
#include "report/analyze/timeline/activities.h"
#include "report/analyze/timeline/contents.h"

namespace leakline {
namespace {

using Cells = std::vector<const Cell*>;

class LifeBuilder {
 public:
  LifeBuilder(const Job& job, Amount least, Life& life, ProcessTimeline& origin)
      : job_(job),
        least_(least),
        life_(life),
        origin_(origin),
        ledger_(*job.ledger_of(origin.process)),
        pools_(pools_of(job, origin.process)) {}

  void add_whole_process() {
    const Process& process = job_.tree.processes[origin_.process];
    const ProcessState& state = job_.states[process.id];
    origin_.edges = window_edges(state.end);
    origin_.resident = resident_parts_of(job_, process.id, origin_.edges);
    for (const Tick edge : origin_.edges)
      anonymous_.push_back(job_.memory.anonymous_at(process.id, edge));
    Floors heap(origin_.edges);
    for (const Cell& cell : ledger_.cells) {
      if (cell.kind == Kind::heap) heap.add(cell);
    }
    const Tick teardown = ledger_.teardown == 0 ? state.end : std::min(ledger_.teardown, state.end);
    life_ = {.started = process.started,
             .starts = starts_of(origin_.edges),
             .end = state.end * format::kTickSeconds,
             .teardown = teardown * format::kTickSeconds,
             .is_running = state.running && teardown == state.end,
             .is_worker = is_worker(job_, process),
             .activities = activities_of(job_, process.id, origin_.edges),
             .clocks = clocks_of(job_, process.id),
             .effort = effort_of(ledger_, origin_.edges),
             .resident = origin_.resident.whole,
             .unused = origin_.resident.unused_by_allocator,
             .heap = heap.bytes().floors,
             .most_heap = origin_.resident.most_heap};
  }

  void add_pools() {
    for (const LibraryMappings& pool : pools_) {
      if (pool.mapper.owner != Mapper::Owner::library) continue;
      life_.lines.push_back({.key = format::hash_text(pool.mapper.binary),
                             .kind = Kind::mmap,
                             .loop = job_.facts.loop_key(job_.users_stack(*pool.cells.back())),
                             .author = Author::native_library,
                             .bytes = pool.resident(origin_.edges)});
      origin_.lines.push_back({pool.cells, pool.mapper.binary});
    }
  }

  // A large healthy stack can drown a small leak on the same line, so each stack is a line too.
  // Sites that differ only in the line that the job was on meanwhile stay together, since a pool of
  // threads may well move what it holds from one such line to another.
  void add_line_and_its_stacks(LineKey key, Cells cells) {
    if (cells.front()->kind == Kind::mmap)
      std::erase_if(cells, [&](const Cell* cell) { return is_in_runtimes_heap(cell); });
    const size_t whole = life_.lines.size();
    if (!add_line(key, cells, std::nullopt) || key == kArenas) return;
    std::map<uint64_t, Cells> stacks;
    for (const Cell* cell : cells)
      stacks[job_.facts.site_key(cell->stack, cell->kind)].push_back(cell);
    if (stacks.size() == 1) return;
    for (const auto& [stack, its_cells] : stacks) add_line(key, its_cells, whole);
  }

 private:
  [[nodiscard]] bool is_in_runtimes_heap(const Cell* cell) const {
    return std::ranges::any_of(pools_, [&](const LibraryMappings& pool) {
      return pool.mapper.owner != Mapper::Owner::library &&
             std::ranges::binary_search(pool.cells, cell);
    });
  }

  // The resident part of `bytes`. Cell::pages has the untouched pages for a heap cell, but the
  // resident pages for a mapping.
  [[nodiscard]] Levels resident_of(const Cells& cells, const Levels& bytes) const {
    const Cell& example = *cells.front();
    const bool is_counted = example.kind == Kind::mmap && ledger_.has(format::kCountsPages) &&
                            !example.has(format::kArena);
    if (!is_counted && (example.kind != Kind::heap ||
                        std::ranges::all_of(cells, &std::vector<FloorChange>::empty, &Cell::pages)))
      return {};
    Floors pages(origin_.edges);
    for (const Cell* cell : cells) {
      if (!cell->has(format::kFileBacked)) pages.add(cell->pages);
    }
    Levels resident = pages.bytes().floors;
    for (size_t index = 0; index < resident.size(); ++index)
      resident[index] = std::clamp(is_counted ? resident[index] : bytes[index] - resident[index],
                                   0.0, bytes[index]);
    return resident;
  }

  [[nodiscard]] Author author_of(const Cell& cell) const {
    if (!job_.facts.blame(cell.stack))
      return job_.facts.has_python(cell.stack) ? Author::python_library : Author::native_library;
    const bool is_anonymous =
        cell.kind == Kind::mmap && !cell.has(format::kFileBacked) && !cell.has(format::kArena);
    return is_anonymous && job_.facts.mapper_of(cell.stack).owner != Mapper::Owner::user
               ? Author::native_library
               : Author::user;
  }

  // Code with no file is a library's making, unless the user typed it or gave it to `python -c`.
  [[nodiscard]] bool is_generated(std::string_view file) const {
    const bool was_typed = file == "<string>" || file == "<stdin>" || file.starts_with("<ipython");
    return file.starts_with('<') && (life_.is_worker || !was_typed);
  }

  // The line that asks for the next arena need not be the one that fills it, so the samples of the
  // small objects count too.
  [[nodiscard]] Author author_of_small_objects(const Cells& arenas) const {
    int64_t more_of_users = 0;
    const auto add = [&](const Cell& cell, const std::vector<FloorChange>& steps) {
      const auto line = job_.facts.blame(cell.stack);
      const bool is_users = line && !is_generated(job_.symbolizer.frames()[*line].file);
      if (job_.facts.has_python(cell.stack) && !job_.facts.is_loading_code(cell.stack))
        more_of_users += (is_users ? 1 : -1) * highest_floor(steps).bytes;
    };
    for (const Cell* cell : arenas) add(*cell, cell->floor);
    for (const Cell& cell : ledger_.cells) {
      if (cell.pool() == Pool::python) add(cell, cell.uncounted);
    }
    return more_of_users > 0 ? Author::user : Author::python_library;
  }

  // What is loaded in a process's first minutes counts as if it had been there from the start.
  void level_warm_up(Series& series) const {
    const auto after = std::ranges::lower_bound(life_.starts, format::kWarmUpSeconds);
    const auto count = std::min(after - life_.starts.begin(), std::ssize(series.floors) - 1);
    if (count > 0) std::fill_n(series.floors.begin(), count, series.floors[count]);
  }

  bool add_line(LineKey key, const Cells& cells, std::optional<size_t> whole) {
    const auto highest = [](const Cell* cell) { return highest_floor(cell->floor); };
    const Amount most =
        std::transform_reduce(cells.begin(), cells.end(), Amount{}, std::plus(), highest);
    if (cells.empty() || (most.bytes < least_.bytes &&
                          (has_only_bytes(cells.front()->kind) || most.count < least_.count)))
      return false;
    const Kind kind = cells.front()->kind;
    const Cell& largest = *std::ranges::max(cells, {}, [&](const Cell* cell) {
      return std::pair(job_.facts.blame(cell->stack).has_value(), weight_of(kind, highest(cell)));
    });
    const Floors floors = floors_of(origin_.edges, cells);
    const bool is_mapping = kind == Kind::mmap;
    Line line{.key = key,
              .kind = kind,
              .loop = job_.facts.loop_key(job_.users_stack(largest)),
              .whole = whole,
              .author = key == kArenas ? author_of_small_objects(cells) : author_of(largest),
              .is_inside_fit = job_.facts.is_inside_fit(job_.users_stack(largest)),
              .is_counted_first = is_mapping ? largest.has(format::kFileBacked)
                                             : !has_only_bytes(kind) && !is_cuda_memory(kind),
              .acquired = floors.acquired()};
    (has_only_bytes(kind) ? line.blocks : line.count.floors) = floors.count().floors;
    // One temporary file or folder may hold all of a run's output, so only their number is judged.
    if (kind != Kind::file && (!is_mapping || !largest.has(format::kReserved))) {
      line.bytes = floors.bytes();
      line.resident = resident_of(cells, line.bytes.floors);
    }
    if (kind == Kind::heap) {
      if (Levels contents = contents_of_buffer(line, life_.starts, anonymous_); !contents.empty())
        line.resident = std::move(contents);
    }
    if (job_.facts.is_loading_code(largest.stack)) {
      level_warm_up(line.count);
      level_warm_up(line.bytes);
    }
    for (const Cell* cell : cells)
      line.garbage += waits_in_cycles(*cell) ? static_cast<double>(cell->largest_pile) : 0;
    life_.lines.push_back(std::move(line));
    origin_.lines.push_back({cells});
    return true;
  }

  const Job& job_;
  Amount least_;
  Life& life_;
  ProcessTimeline& origin_;
  const Ledger& ledger_;
  std::vector<LibraryMappings> pools_;
  Levels anonymous_;
};

}  // namespace

Timeline timeline_of(const Job& job, const std::vector<JudgedLine>& judged, Amount least) {
  std::map<int, std::vector<std::pair<LineKey, const Cells*>>> lines;
  for (const JudgedLine& line : judged) {
    for (const auto& [process, cells] : line.cells) lines[process].emplace_back(line.line, &cells);
  }
  Timeline timeline;
  for (int process = 0; process < std::ssize(job.states); ++process) {
    if (!is_judged_over_time(job, process)) continue;
    LifeBuilder builder(job, least, timeline.recording.emplace_back(),
                        timeline.processes.emplace_back(ProcessTimeline{process}));
    builder.add_whole_process();
    builder.add_pools();
    for (const auto& [key, cells] : lines[process]) builder.add_line_and_its_stacks(key, *cells);
  }
  return timeline;
}

Life life_of_job(const Job& job, double from, double to) {
  return {.started = from,
          .starts = starts_of(window_edges(static_cast<Tick>(
              std::clamp<double>((to - from) / format::kTickSeconds, 0, INT32_MAX)))),
          .end = to - from,
          .teardown = to - from,
          .is_running = job.is_live()};
}

}  // namespace leakline
