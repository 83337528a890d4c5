#include "report/watch/look_scheduler.h"

#include <malloc.h>

#include <condition_variable>

#include "report/analyze/findings/findings.h"
#include "report/keepers/look.h"

namespace leakline {
namespace {

double now() { return TimeBudget::seconds_on(CLOCK_MONOTONIC); }

double age_of(const WatchedLedger& ledger) {
  return now() - static_cast<double>(ledger.identity().start_monotonic_ns) / 1e9;
}

bool is_importing(const WatchedLedger& ledger) {
  constexpr double kLongestGap = 0.2;
  const auto guide = ledger.guide();
  return guide && static_cast<double>(guide->imported_at) * format::kTickSeconds >
                      age_of(ledger) - kLongestGap;
}

}  // namespace

LookScheduler::LookScheduler(Selection job, Judging judging)
    : job_(std::move(job)), judging_(std::move(judging)), binaries_(judging_.paths) {
  job_.only = judging_.only;
}

void LookScheduler::start(bool may_look, std::function<void(bool is_news)> on_suspicion) {
  const std::scoped_lock judging(judging_mutex_);
  may_look_ = may_look;
  on_suspicion_ = std::move(on_suspicion);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void LookScheduler::watch(const std::stop_token& stop) {
  constexpr double kShortestPause = 0.1;
  constexpr double kLongestPause = 1;
  constexpr double kYoungest = 1.5 * kShortestPhase;
  const double started = now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    const std::chrono::duration<double> pause(
        std::clamp((now() - started) / 64, kShortestPause, kLongestPause));
    std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
    const std::scoped_lock judging(judging_mutex_);
    find_candidates();
    for (auto& entry : candidates_) {
      Candidate& candidate = entry.second;
      if (!candidate.ledger || stop.stop_requested()) continue;
      const double age = age_of(*candidate.ledger);
      const auto check = [&] {
        const double cpu_before = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID);
        if (is_worth_judging(candidate)) {
          judge(entry.first, candidate, Occasion::routine, stop);
          candidate.judged_at = age;
        }
        const double cost = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        candidate.last_check = now();
        candidate.next_check =
            now() + std::max({2 * kShortestPause, age / 12, std::min(4 * cost, age / 4)});
      };
      // The scheduled checks get rarer as the process ages, so that their cost has a bound. Extra
      // checks are paid from a TimeBudget, which a quiet job saves up, so a late leak is seen as
      // soon as an early one.
      if (age >= kYoungest && now() >= candidate.next_check) {
        check();
      } else if (age >= kYoungest && now() >= candidate.last_check + 2 * kLongestPause) {
        prompt_checks_.maybe(check);
      }
    }
  }
}

size_t LookScheduler::look_now() {
  find_candidates();
  size_t running = 0;
  for (auto& [path, candidate] : candidates_) {
    if (!candidate.ledger) continue;
    ++running;
    judge(path, candidate, Occasion::question, {});
  }
  return running;
}

void LookScheduler::look_again_at(const std::set<int>& pids, const std::stop_token& stop) {
  // A warning does not wait for the end of a thorough look.
  const std::unique_lock judging(judging_mutex_, std::chrono::seconds(3));
  if (!judging || !may_look_) return;
  find_candidates();
  // One look serves all the workers that have the same stacks.
  const auto first = std::ranges::find_if(candidates_, [&](const auto& entry) {
    return entry.second.ledger && pids.contains(entry.second.ledger->identity().pid);
  });
  if (first != candidates_.end()) judge(first->first, first->second, Occasion::warning, stop);
}

void LookScheduler::find_candidates() {
  std::map<fs::path, Candidate> present;
  std::vector<fs::path> paths;
  try {
    paths = files_in(job_.folders.front(), format::kLedgerSuffix, job_.job);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the sampler of /proc tells
                                         // of that
  }
  for (const fs::path& path : paths) {
    try {
      const auto known = candidates_.find(path);
      Candidate candidate = known != candidates_.end()
                                ? std::move(known->second)
                                : Candidate{std::make_unique<WatchedLedger>(path)};
      if (const auto& ledger = candidate.ledger) {
        const Identity& self = ledger->identity();
        if (!ledger->is_running() || job_.job.value_or(self.job) != self.job ||
            !shares_our_pids(self))
          candidate.ledger.reset();
      }
      present[path] = std::move(candidate);
    } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): it is not ready yet, or is gone
    }
  }
  candidates_ = std::move(present);
}

std::vector<double> LookScheduler::levels_of(const WatchedLedger& ledger) const {
  const auto status = read_kernel_status(ledger.identity().pid);
  if (!status) return {};
  const Pulse pulse = ledger.last_pulse();
  const auto in_bytes = [&](double bytes) {
    return bytes / static_cast<double>(std::max<int64_t>(judging_.thresholds.bytes, 1));
  };
  std::vector<double> levels = {in_bytes(double{status->memory.anonymous} + status->memory.shared)};
  for (const Kind kind : kKinds) {
    levels.push_back(in_bytes(pulse.bytes[index_of(kind)]));
    levels.push_back(has_only_bytes(kind)
                         ? 0
                         : pulse.counts[index_of(kind)] / static_cast<double>(std::max<int64_t>(
                                                              judging_.thresholds.count, 1)));
  }
  return levels;
}

// A cheap test that comes first, since to judge a process takes a thousand times as long. While
// imports go on, or levels only swing under their highs, a leak is unlikely and can wait a little.
bool LookScheduler::is_worth_judging(Candidate& candidate) const {
  constexpr double kLongestWait = 4;
  const double age = age_of(*candidate.ledger);
  const bool can_wait = candidate.growing.empty() && age < candidate.judged_at + kLongestWait;
  if (can_wait && is_importing(*candidate.ledger)) return false;
  const std::vector<double> levels = levels_of(*candidate.ledger);
  if (levels.empty()) return false;
  // A process that is over a minute old has settled, so it takes a larger rise to judge it again.
  const double least = age > 60 ? 1 : 0.25;
  candidate.levels.resize(levels.size());
  bool has_risen = false;
  for (size_t index = 0; index < levels.size(); ++index) {
    Level& level = candidate.levels[index];
    // A level that has fallen may start to rise from there.
    if (levels[index] < level.last / 2) level.last = levels[index];
    has_risen |= levels[index] >= (can_wait ? level.highest : level.last) + least;
  }
  for (size_t index = 0; has_risen && index < levels.size(); ++index)
    candidate.levels[index] = {levels[index],
                               std::max(levels[index], candidate.levels[index].highest)};
  return has_risen;
}

void LookScheduler::judge(const fs::path& path, Candidate& candidate, Occasion occasion,
                          const std::stop_token& stop) {
  constexpr int kMostLooks = 8;
  const bool is_asked_for = occasion != Occasion::routine;
  try {
    Selection selection = job_;
    selection.only_ledger = path;
    const Job job(read_trace(selection), selection, judging_.suppressions, binaries_,
                  judging_.ownership_rules);
    const auto process =
        std::ranges::find(job.tree.processes, candidate.ledger->identity().pid, &Process::pid);
    if (process == job.tree.processes.end() || !job.is_judged(process->id) ||
        job.ledger_of(process->id)->teardown != 0)
      return;
    // A forked rank starts its own workers at once, with their pipes, threads and queues.
    constexpr double kSettlingSeconds = 4;
    const auto has_children = [](const Cell& cell) {
      return cell.kind == Kind::child && cell.amount.count > 0;
    };
    const bool is_settling = !is_asked_for && candidate.ledger->identity().forked_from != 0 &&
                             age_of(*candidate.ledger) < kSettlingSeconds &&
                             std::ranges::any_of(job.ledger_of(process->id)->cells, has_children);
    std::vector<Effort*> open;
    std::vector<std::pair<double*, double>> covering;
    const auto grew_before = std::exchange(candidate.growing, {});
    Tick since = job.states[process->id].end / 2;
    bool is_due = false;
    // The first look at lines other than the heap's is hasty, since descriptors and segments are
    // often out of a walk's reach, and a search for them would use up its budget.
    bool is_hasty = !is_asked_for;
    bool is_thorough = false;
    for (const Evidence& evidence : find_leaks(job, judging_.thresholds).evidence) {
      const bool is_excused =
          (evidence.explained_by.value_or(Cause::undecided) != Cause::undecided &&
           !evidence.may_be_garbage) ||
          job.sites[evidence.sites.front()].excuse_for(evidence.reason) != nullptr;
      if (is_excused || is_settling || !evidence.test.empty() ||
          (evidence.reason != Reason::growing && evidence.reason != Reason::cycle))
        continue;
      if (!evidence.explained_by) candidate.growing.emplace(evidence.kind, evidence.line);
      if (evidence.growth) since = std::min(since, (evidence.from + evidence.to) / 2);
      // Nothing keeps a file, so a look has nothing to find.
      if (evidence.kind == Kind::file) continue;
      Effort& effort = efforts_[{evidence.kind, evidence.line}];
      // A sampled line goes on to show stacks that the last look did not see, and so loses its
      // keeper. We know only of the looks at this process, and trust those at the others.
      if ((evidence.reason == Reason::cycle && !evidence.cycle.empty()) ||
          (evidence.keeper && evidence.keeper->certain) || (!evidence.keeper && evidence.suspect)) {
        effort.settled_in = process->pid;
      } else if (effort.settled_in == process->pid) {
        effort.settled_in.reset();
      }
      is_due =
          is_due || (occasion == Occasion::warning
                         ? !evidence.keeper && evidence.cycle.empty() && !evidence.is_unreferenced
                     : occasion == Occasion::question
                         ? effort.looks == 0
                         : evidence.explained_by != Cause::garbage && !effort.settled_in &&
                               effort.looks < kMostLooks && now() >= effort.next_look);
      // Only a look tells garbage from a leak, and only up to its own time. So each process gets a
      // further one whenever such a line has grown by a quarter.
      if (evidence.may_be_garbage) {
        double& covered = candidate.covered_by_look[{evidence.kind, evidence.line}];
        is_due = is_due || evidence.growth->size > 1.25 * covered;
        covering.emplace_back(&covered, evidence.growth->size);
      }
      is_hasty = is_hasty && effort.looks == 0 && evidence.kind != Kind::heap;
      is_thorough |= !is_asked_for && effort.was_cut_short && !evidence.explained_by &&
                     !evidence.keeper && evidence.reason == Reason::growing &&
                     evidence.kind == Kind::heap;
      open.push_back(&effort);
    }
    if (!candidate.growing.empty())
      on_suspicion_(!std::ranges::includes(grew_before, candidate.growing));
    if (!is_due || !may_look_) return;
    const double started = now();
    Look look = take_look(job, process->id, *candidate.ledger,
                          {.is_called_off = [&] { return stop.stop_requested(); },
                           .is_thorough = is_thorough,
                           .is_hasty = is_hasty,
                           .since = since,
                           .open_memory = judging_.open_memory});
    malloc_trim(0);  // we may share the job's memory limit
    for (const auto& [covered, size] : covering) *covered = std::max(*covered, size);
    for (Effort* effort : open) {
      effort->was_cut_short = !look.obstacle.empty() && !is_thorough;
      // A thorough look does not put off the next quick one, since the line may yet start to leak
      // in another way, as it does after torch.compile has ended.
      if (effort->next_look > now()) continue;
      effort->next_look = now() + (is_thorough ? 1 : now() - started) *
                                      (1 << 2 * std::min(effort->looks, kMostLooks));
      ++effort->looks;
    }
    // If the process ended during the look, the obstacle is only its teardown and is not reported.
    // Any keeper that was found by then is still saved, since a worker that lives for one epoch
    // often ends during a look.
    if (!candidate.ledger->is_running() && !std::exchange(look.obstacle, "").empty()) {
      std::erase_if(look.sightings, [](const Sighting& each) { return !each.keeper; });
      if (look.sightings.empty()) return;
    }
    save_look(job_.folders.front(), candidate.ledger->identity().job, look);
  } catch (const std::exception&) {
    // The report at the end tells of whatever is wrong with the trace.
    if (occasion == Occasion::question) throw;
  }
}

}  // namespace leakline
