#include "report/trace/trace.h"

#include "report/base/usage_error.h"
#include "report/model/process_text.h"
#include "report/trace/kernel.h"
#include "report/trace/ledger_file.h"
#include "report/trace/shared_pages.h"

namespace leakline {
namespace {

// What the snapshots hold of one process.
struct Captured {
  std::map<int, SnapshotHeader> marks;
  std::optional<Snapshot> at;
  std::optional<Snapshot> since;
};

// Returns the snapshots that cover a whole job.
std::map<int, WholeJobMark> read_snapshots(const fs::path& folder, const Selection& selection,
                                           std::map<uint64_t, Captured>& captured, Trace& trace) {
  std::map<int, WholeJobMark> marks;
  for (const auto& [number, snapshot_folder] : snapshots_in(folder)) {
    for (const fs::path& path : files_in(snapshot_folder, format::kWholeJobMark)) {
      try {
        marks[number] = parse_mark(read_regular_file(path));
      } catch (const Unreadable& why) {
        trace.problems.push_back(cannot_read(path, why));
      }
    }
    for (const fs::path& path :
         files_in(snapshot_folder, format::kSnapshotSuffix, selection.jobs())) {
      try {
        if (number != selection.at && number != selection.since) {
          const auto header = read_snapshot_header(path);
          captured[header.process].marks[number] = header;
          continue;
        }
        const Snapshot snapshot = parse_snapshot(read_regular_file(path));
        Captured& process = captured[snapshot.header.process];
        process.marks[number] = snapshot.header;
        if (number == selection.at) process.at = snapshot;
        if (number == selection.since) process.since = snapshot;
      } catch (const Unreadable& why) {
        trace.problems.push_back(cannot_read(path, why));
      }
    }
  }
  return marks;
}

// A process that had ended by the time of a snapshot has no file in it, since its ledger says it
// all.
void add_to_later_snapshots(Image& image, const std::map<int, WholeJobMark>& marks,
                            const Selection& selection) {
  const Identity& self = image.ledger.identity;
  const int64_t life_ns = int64_t{image.ledger.last_event} << format::kTickShift;
  for (const auto& [number, mark] : marks) {
    if (image.running || (mark.job != 0 && mark.job != self.job) || image.marks.contains(number) ||
        mark.unix_ns - self.start_unix_ns < life_ns)
      continue;
    // Its life is rounded up to a tick, which must not make the snapshot seem later than it was.
    image.marks[number] = {self.id, format::kWholeJob, image.ledger.traits,
                           std::min(image.elapsed_ns, mark.unix_ns - self.start_unix_ns)};
    const auto final_state = [&] {
      return snapshot_of(image.ledger, format::kWholeJob, image.elapsed_ns);
    };
    if (number == selection.at) image.at = final_state();
    if (number == selection.since) image.since = final_state();
  }
}

// Most heap cells have only ever held short-lived blocks. The busy ones tell how often a line ran.
void drop_idle_cells(Image& image, const TestResults& tests) {
  constexpr double kBusy = 16;
  const auto in_snapshot = [](const std::optional<Snapshot>& snapshot, Ref ref) {
    return snapshot && snapshot->amounts.contains(ref);
  };
  const auto named_by_test = tests.cells.find(image.ledger.identity.id);
  std::erase_if(image.ledger.cells, [&](const Cell& cell) {
    return row_of(cell.kind).is_sampled && cell.amount.empty() && cell.floor.empty() &&
           cell.uncounted.empty() && cell.acquired < (cell.pool() == Pool::python ? 1 : kBusy) &&
           std::ranges::count(image.ledger.fillers, cell.ref) == 0 && cell.collections == 0 &&
           cell.at_peak.empty() && cell.at_teardown.empty() &&
           (!image.ledger.refusal || image.ledger.refusal->cell != cell.ref) &&
           !in_snapshot(image.at, cell.ref) && !in_snapshot(image.since, cell.ref) &&
           (named_by_test == tests.cells.end() || !named_by_test->second.contains(cell.ref));
  });
  image.ledger.cells.shrink_to_fit();
}

void retire_answered_launch(const LaunchAnswer& answer, Ledger& launcher) {
  const auto launch = std::ranges::find_if(launcher.resources, [&](const Resource& resource) {
    // A launch has no pid until posix_spawn has returned, and a shell's never has one.
    return resource.role == format::Role::launch && resource.has(format::kLive) &&
           (resource.number == 0
                ? resource.command_hash == 0 || resource.command_hash == answer.command_hash
                : resource.number == answer.pid);
  });
  if (launch != launcher.resources.end()) launch->flags = 0;
}

void read_rosters(const fs::path& folder, const Selection& selection, Trace& trace) {
  for (const fs::path& path : files_in(folder, format::kRosterSuffix, selection.jobs())) {
    try {
      const Roster roster = parse_roster(read_regular_file(path));
      if (!selection.jobs().admits(roster.job)) continue;
      for (const LaunchAnswer& answer : roster.answers) {
        const auto launcher =
            std::ranges::find(trace.images, answer.launcher,
                              [](const Image& image) { return image.ledger.identity.id; });
        if (launcher != trace.images.end()) retire_answered_launch(answer, launcher->ledger);
      }
      // A tally does not say when its processes ended.
      if (!selection.is_at_end() || selection.since) continue;
      const bool shows_values =
          selection.shows_values || std::ranges::any_of(trace.images, [&](const Image& image) {
            return image.ledger.identity.job == roster.job &&
                   image.ledger.has(format::kKeepsValues);
          });
      for (Folded folded : roster.folded) {
        if (!shows_values) folded.command = without_values(folded.command);
        trace.folded.push_back(std::move(folded));
      }
    } catch (const Unreadable& why) {
      trace.problems.push_back(cannot_read(path, why));
    }
  }
}

// The running processes are read together, so that each page that they share is counted once.
void ask_kernel_about_the_running(Trace& trace, bool is_whole_job) {
  static constinit TimeBudget page_walks(0.01, 1);
  std::vector<Image*> running;
  for (Image& image : trace.images) {
    Ledger& ledger = image.ledger;
    if (!image.running && !ledger.has(format::kExited) && ledger.death.signal == 0)
      ledger.death.oom_kills = count_oom_kills(ledger);
    auto status = image.running && shares_our_pids(ledger.identity)
                      ? read_kernel_status(ledger.identity.pid)
                      : std::nullopt;
    if (!status) continue;
    image.threads = status->threads;
    status->memory.tick = static_cast<Tick>(image.elapsed_ns >> format::kTickShift);
    std::erase_if(ledger.readings,
                  [&](const Reading& old) { return old.tick >= status->memory.tick; });
    ledger.readings.push_back(status->memory);
    running.push_back(&image);
  }
  if (!is_whole_job) return;
  page_walks.maybe([&] {
    std::vector<Identity> processes(running.size());
    std::ranges::transform(running, processes.begin(),
                           [](const Image* image) { return image->ledger.identity; });
    const std::vector<float> discounts = read_discounts(processes);
    for (size_t index = 0; index < running.size(); ++index)
      running[index]->ledger.readings.back().discount = discounts[index];
  });
}

void require_snapshot(const Trace& trace, std::optional<int> number) {
  if (!number || std::ranges::any_of(trace.images, [&](const Image& image) {
        return image.marks.contains(*number);
      }))
    return;
  std::string message = "there is no snapshot " + std::to_string(*number);
  if (!trace.problems.empty()) message += "; " + trace.problems.front();
  throw UsageError(message);
}

}  // namespace

Trace read_trace(const Selection& selection) {
  Trace trace;
  std::set<uint64_t> seen;
  std::set<fs::path> seen_folders;
  const JobFilter jobs = selection.jobs();
  for (const fs::path& folder : selection.folders) {
    const std::vector<fs::path> ledgers =
        selection.only_ledger.empty() ? files_in(folder, format::kLedgerSuffix, selection.jobs())
                                      : std::vector{selection.only_ledger};
    if (ledgers.empty()) {
      throw UsageError(folder.string() + (fs::is_directory(folder) ? " holds no leakline trace"
                                                                   : " is not a trace folder"));
    }
    if (!seen_folders.insert(fs::canonical(folder)).second) continue;
    std::map<uint64_t, Captured> captured;
    const auto marks = read_snapshots(folder, selection, captured, trace);
    read_test_results(folder, jobs, trace.tests, trace.problems);
    read_looks(folder, jobs, trace.looks, trace.problems);
    read_packages(folder, jobs, trace.packages, trace.problems);
    read_ray_titles(folder, jobs, trace.ray_titles, trace.problems);
    trace.follows_ray |= !files_in(folder, kRayNodeListSuffix, jobs).empty();
    for (const fs::path& path : ledgers) {
      try {
        if (!jobs.admits_all() && !jobs.admits(read_ledger_header(path).identity.job)) continue;
        Image image{read_ledger(path), {}, {}, {}, {}};
        const Identity& self = image.ledger.identity;
        if (!seen.insert(self.id).second) continue;
        if (!image.ledger.damage.empty()) {
          trace.problems.push_back("could not read all of " + path.string() + ": " +
                                   image.ledger.damage);
        }
        Captured& snapshots = captured[self.id];
        image.marks = std::move(snapshots.marks);
        image.at = std::move(snapshots.at);
        image.since = std::move(snapshots.since);
        add_to_later_snapshots(image, marks, selection);
        drop_idle_cells(image, trace.tests);
        trace.stacks.adopt(image.ledger);
        trace.images.push_back(std::move(image));
      } catch (const Unreadable& why) {
        // A process that is folded removes its ledger as it ends.
        if (fs::exists(fs::symlink_status(path))) trace.problems.push_back(cannot_read(path, why));
      }
    }
    read_rosters(folder, selection, trace);
  }
  if (trace.images.empty() && trace.problems.empty()) throw UsageError("the job left no trace");
  if (!selection.at) ask_kernel_about_the_running(trace, selection.only_ledger.empty());
  require_snapshot(trace, selection.at);
  require_snapshot(trace, selection.since);
  return trace;
}

}  // namespace leakline
