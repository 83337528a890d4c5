// A trace with its processes linked and its cells merged into sites, at the moment asked for.
#pragma once

#include "report/analyze/job/job_memory.h"
#include "report/analyze/job/process_tree.h"
#include "report/analyze/job/stack_facts.h"
#include "report/symbolize/packages.h"

namespace leakline {

using SiteId = uint32_t;  // index into Job::sites

struct MergedSite {
  Kind kind = Kind::heap;
  bool reserved = false;
  Pool pool = Pool::none;
  std::optional<int> device;
  uint32_t stack = 0;   // of its largest cell
  uint32_t during = 0;  // see Job::stack_meanwhile()
  int64_t largest_cell = -1;
  Amount amount;
  Amount held;  // by processes that are running, or under a name
  bool exact = true;
  bool is_summary = false;  // it has the totals of the tools that kept no stacks
  std::set<int> processes;
  std::set<int> mappers;
  std::vector<std::string> names;
  std::vector<std::string> past_names;  // of resources that are gone
  const Rule* suppressed_by = nullptr;
  std::array<const Rule*, kReasonNames.size()> reason_suppressed_by{};
  Amount suppressed;  // part of `amount`; all of it if suppressed_by is set

  [[nodiscard]] uint32_t blamed_stack() const { return during != 0 ? during : stack; }

  // Null unless a rule hides that reason here.
  [[nodiscard]] const Rule* excuse_for(Reason reason) const {
    return suppressed_by != nullptr ? suppressed_by
                                    : reason_suppressed_by[static_cast<size_t>(reason)];
  }
};

struct HeldSegment {
  Segment segment;  // its `site` is a SiteId
  std::string path;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::vector<std::pair<int, Ref>> cells;  // by process, the cells that count it
  std::optional<std::pair<int, Ref>> maker;
  double made = 0;
  const Rule* suppressed_by = nullptr;
};

// What one process held at one moment.
struct ProcessState {
  bool included = false;
  bool running = false;
  bool sampled = false;
  Tick end = 0;
  std::vector<Amount> amounts;  // for each cell
  std::vector<Resource> resources;
};

class Job {
 public:
  // `trace` was read with that selection.
  Job(Trace trace, const Selection& selection, const Suppressions& suppressions, Binaries& binaries,
      const std::string& ownership_rules = {});

  Selection selection;
  Trace trace;
  ProcessTree tree;
  // These two cache their answers, which is why they are mutable.
  mutable Symbolizer symbolizer;
  mutable Packages packages;
  StackFacts facts;
  double seconds;  // from the start to the snapshot, or else to the end
  JobMemory memory;

  std::vector<ProcessState> states;          // for each process
  std::vector<std::vector<SiteId>> site_of;  // for each process and cell
  std::vector<MergedSite> sites;             // with `since`, their amounts are changes
  std::vector<HeldSegment> segments;
  Totals held{};  // see Report for these two
  Totals inherited{};
  int64_t left_out = 0;
  std::map<const Rule*, Amount> suppressed;
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_live() const {
    return !selection.since && std::ranges::any_of(states, &ProcessState::running);
  }

  [[nodiscard]] bool is_judged(int process) const {
    return states[process].included && !tree.processes[process].is_tool;
  }

  // Null for a process without one.
  [[nodiscard]] const Ledger* ledger_of(int process) const;
  [[nodiscard]] std::optional<SiteId> site_at(int process, Ref cell) const;

  // Where the user's code was, for a cell that has no frame of the user's itself; otherwise 0.
  [[nodiscard]] uint32_t stack_meanwhile(const Cell& cell) const;
  // stack_meanwhile() if there is one, and otherwise the cell's own stack.
  [[nodiscard]] uint32_t users_stack(const Cell& cell) const {
    const uint32_t meanwhile = stack_meanwhile(cell);
    return meanwhile != 0 ? meanwhile : cell.stack;
  }
  // Innermost first. For a site on a library's thread, the frames at which the user's code was
  // meanwhile follow the thread's own.
  std::vector<FrameId> frames_of(const MergedSite& site, bool with_libraries = true);

  // Calls visit(process, cell, site) for the processes that are part of this moment.
  template <class Visit>
  void for_each_cell(Visit visit) const {
    for (size_t process = 0; process < states.size(); ++process) {
      if (!states[process].included) continue;
      const std::vector<Cell>& cells = tree.images[process]->ledger.cells;
      for (size_t index = 0; index < cells.size(); ++index)
        visit(static_cast<int>(process), cells[index], site_of[process][index]);
    }
  }

 private:
  void apply_only();
  void make_sites();
  void leave_out_unmatched(std::vector<ProcessState>& before);
  std::vector<HeldSegment> count(const std::vector<ProcessState>& moment, bool is_current);
  void count_held();
  void count_shared_memory_at_peak();
  void suppress(const Suppressions& suppressions);
  void warn_of_idle_rules(const Suppressions& suppressions, const std::set<const Rule*>& used);
  void excuse_blocks_of_suppressed();
};

}  // namespace leakline
