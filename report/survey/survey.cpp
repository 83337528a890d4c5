#include "report/survey/survey.h"

#include <unistd.h>

#include <algorithm>
#include <list>

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"
#include "report/survey/conclusion.h"
#include "report/survey/refusal.h"
#include "report/survey/trend.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

constexpr int kReadings = 32;
constexpr size_t kMostProcesses = 1024;
// A follower takes up to two seconds of CPU time, and tens of megabytes.
constexpr size_t kMostFollowers = 3;

using Fate = KernelCounts::Fate;
using Depth = HeapFollower::Depth;

struct Subject {
  Readings readings;
  std::unique_ptr<HeapFollower> follower;
  bool is_read = false;    // by its follower, which a survey then goes on with
  bool is_barred = false;  // it is not to be given a follower
  int tries = 0;
};

class Surveyor {
 public:
  Surveyor(int pid, const SurveyOptions& options) : options_(options) {
    subjects_.push_back({{KernelCounts(pid)}});
  }

  Survey run() {
    const double started = TimeBudget::seconds_on(CLOCK_MONOTONIC);
    const auto wait_for = [&](int reading) {
      const double age = TimeBudget::seconds_on(CLOCK_MONOTONIC) - started;
      // A census may take long, so the remaining time is divided among the remaining readings.
      return options_.wait(reading == 0 ? 0 : (options_.seconds - age) / (kReadings + 1 - reading),
                           age);
    };
    for (int reading = 0;; ++reading) {
      const bool is_last = !wait_for(reading) || reading == kReadings ||
                           TimeBudget::seconds_on(CLOCK_MONOTONIC) - started >= options_.seconds;
      const double seconds = TimeBudget::seconds_on(CLOCK_MONOTONIC) - started;
      if (!ask_the_kernel(seconds, reading)) break;
      survey_.seconds = seconds;
      if (const Readings& first = subjects_.front().readings; !first.has_ended)
        files_in_shm_.add(seconds, files_in_shm_of(first.kernel.pid));
      if (reading % 4 == 0) {
        const Room ours = read_room(getpid(), 0);
        our_room_ = std::min(ours[static_cast<size_t>(Limit::memory)],
                             ours[static_cast<size_t>(Limit::memory_high)]);
      }
      if (!is_last || reading == 0) choose_followers();
      const bool is_thorough = reading == kReadings / 8 || reading == kReadings / 2;
      for (Subject& subject : subjects_) {
        if (!subject.is_read) continue;
        read_heap(subject, seconds,
                  is_last       ? Depth::last
                  : is_thorough ? Depth::thorough
                                : Depth::short_census);
      }
      if (is_last && reading > 0) break;
    }
    return concluded();
  }

  // Whether the job's largest Python process is loading a library.
  bool is_importing() {
    if (!ask_the_kernel(0, 0)) return false;
    choose_followers();
    return std::ranges::any_of(subjects_, [](const Subject& each) {
      return each.is_read && each.follower->is_importing();
    });
  }

 private:
  // False once no process is left.
  bool ask_the_kernel(double seconds, int reading) {
    bool is_running = false;
    for (Subject& subject : subjects_) {
      Readings& its = subject.readings;
      if (its.has_ended) continue;
      Fate fate = its.kernel.read(seconds);
      // What the earlier program held has gone with it.
      if (fate == Fate::replaced) {
        if (subject.follower) --followers_;
        subject = {{KernelCounts(its.kernel.pid)}};
        fate = its.kernel.read(seconds);
        if (&subject == &subjects_.front()) replaced_after_ = seconds;
      }
      if (fate == Fate::ended) {
        its.has_ended = true;
        its.kernel.trim();
        subject.is_read = false;
        // A worker that has ended, as after an epoch, gives up its follower so that the next can
        // have one.
        if (subject.follower && &subject != &subjects_.front() &&
            !subjects_.front().readings.has_ended) {
          subject.follower.reset();
          --followers_;
        }
        continue;
      }
      is_running = true;
      if (fate == Fate::running && (its.kernel.resident.size() == 1 || reading % 8 == 0))
        its.room = read_room(its.kernel.pid, its.kernel.named[Kind::fd].counts.back().value);
      for (const int child : its.kernel.children) {
        if (subjects_.size() < kMostProcesses && known_.insert(child).second)
          subjects_.push_back({{KernelCounts(child)}});
      }
    }
    return is_running;
  }

  [[nodiscard]] bool has_risen(const std::vector<Point>& resident) const {
    const Trend trend = trend_of(resident);
    return trend.has_risen && trend.rise() >= static_cast<double>(options_.thresholds.bytes);
  }

  // The largest Python process is followed from the start, and any other once it has risen.
  void choose_followers() {
    std::vector<std::pair<double, Subject*>> ranked;
    for (Subject& subject : subjects_) {
      const std::vector<Point>& resident = subject.readings.kernel.resident;
      if (subject.follower || subject.is_barred || subject.readings.has_ended || resident.empty())
        continue;
      const bool grows = resident.size() >= kReadings / 4 &&
                         (has_risen(resident) ||
                          trend_of(subject.readings.kernel.named[Kind::fd].counts).is_steady);
      if (grows || followers_ == 0)
        ranked.emplace_back(followers_ == 0 ? resident.back().value : trend_of(resident).per_second,
                            &subject);
    }
    std::ranges::sort(ranked, std::greater());
    for (const auto& [rank, subject] : ranked) {
      if (followers_ < kMostFollowers && attempts_ < 2 * kMostFollowers &&
          start_following(*subject))
        break;
    }
  }

  bool start_following(Subject& subject) {
    Readings& its = subject.readings;
    const std::string name = "pid " + std::to_string(its.kernel.pid);
    // An interpreter that is still starting gets a few more chances.
    constexpr int kMostTries = 8;
    subject.is_barred = ++subject.tries == kMostTries;
    std::unique_ptr<ProcessMemory> memory;
    try {
      memory = std::make_unique<ProcessMemory>(its.kernel.pid, open_memory_of);
    } catch (const Unreadable&) {
      subject.is_barred = true;
      if (!read_kernel_status(its.kernel.pid)) return false;
      its.why_no_keeper = "its memory may not be read, so no keeper can be named";
      if (!std::exchange(survey_.was_refused, true))
        survey_.warnings.push_back("the memory of " + name + " may not be read: " +
                                   explain_refusal(read_access(its.kernel.pid)));
      return false;
    }
    try {
      const auto python = locate_python(*memory);
      its.why_no_keeper =
          "it runs no CPython, so no keeper can be named. `leakline run` names the line in any "
          "language";
      if (!python) return false;
      memory->on_fetch = options_.on_fetch;
      subject.follower =
          std::make_unique<HeapFollower>(std::move(memory), *python, options_.ownership_rules);
    } catch (const Unreadable& why) {
      its.why_no_keeper = std::string("no keeper can be named: ") + why.what();
      return false;
    }
    its.why_no_keeper =
        "no Python object grows with it, so it may be a native library's memory, or holes in the "
        "heap. `leakline run` names the line";
    ++followers_;
    ++attempts_;
    return subject.is_read = true;
  }

  // We may share a cgroup with a job that is running out of memory, so what counts is our own room.
  void read_heap(Subject& subject, double seconds, Depth depth) const {
    constexpr double kMostBytes = 64 << 20;
    constexpr double kLeastRoom = 96 << 20;
    if (our_room_ < kLeastRoom) {
      subject.readings.why_no_keeper =
          "too little memory is left for a look. Run leakline outside the job's cgroup";
      subject.is_read = false;
      return;
    }
    const std::vector<Point>& resident = subject.readings.kernel.resident;
    subject.is_read = subject.follower->read(
        seconds, depth, has_risen(resident) ? trend_of(resident).per_second : 0,
        static_cast<size_t>(std::min(our_room_ / 8, kMostBytes)));
  }

  // No process holds a segment that was closed and never unlinked, so its maker is not known.
  void warn_of_files_in_shm() {
    const std::vector<NameGroup> names = files_in_shm_.new_names();
    if (names.empty() || !trend_of(files_in_shm_.counts).is_steady ||
        std::ranges::count(survey_.growth, Kind::shm, &Increase::kind) != 0)
      return;
    survey_.warnings.push_back(
        "files pile up in /dev/shm, which the job or another program of its user makes: " +
        format_count(names.front().count) + " new ones are named " + names.front().pattern);
  }

  Survey concluded() {
    constexpr size_t kMostListed = 3;
    std::vector<Readings> all;
    for (Subject& subject : subjects_) {
      Readings& its = subject.readings;
      if (its.kernel.resident.empty()) {
        if (all.empty())
          throw UsageError("process " + std::to_string(its.kernel.pid) +
                           " has ended, or is a thread of the kernel's");
        continue;
      }
      survey_.processes.push_back({its.kernel.pid, its.kernel.command,
                                   std::llround(its.kernel.resident.back().value), its.has_ended});
      if (its.why_no_keeper.empty())
        its.why_no_keeper = "only " + std::to_string(kMostFollowers) +
                            " processes are looked into at once; `leakline why " +
                            std::to_string(its.kernel.pid) + "` looks into this one";
      if (const HeapFollower* follower = subject.follower.get()) {
        its.growers = follower->growers();
        std::ranges::copy_if(follower->largest, std::back_inserter(survey_.largest),
                             [&](const LargeHolder& each) {
                               return static_cast<double>(each.bytes) >=
                                      kNotable * static_cast<double>(options_.thresholds.bytes);
                             });
        if (survey_.lines.empty()) survey_.lines = follower->busy_lines();
        if (follower->saw_only_a_part)
          its.why_no_keeper =
              "it has too many objects for a look, and none of those nearest to your variables "
              "grows with it. `leakline run` names the line";
        if (follower->modules_imported > 0)
          its.why_no_keeper = "it imported " +
                              counted(follower->modules_imported, "module", "modules") +
                              " meanwhile. Besides, " + its.why_no_keeper;
      }
      all.push_back(std::move(its));
    }
    if (replaced_after_)
      survey_.warnings.push_back("the process started another program after " +
                                 format_duration(*replaced_after_) +
                                 ", and only that one is judged");
    conclude(all, options_.thresholds, survey_);
    warn_of_files_in_shm();
    std::ranges::sort(survey_.largest, std::greater(), &LargeHolder::bytes);
    survey_.largest.resize(std::min(survey_.largest.size(), kMostListed));
    survey_.lines.resize(std::min(survey_.lines.size(), kMostListed));
    return std::move(survey_);
  }

  const SurveyOptions& options_;
  std::list<Subject> subjects_;  // a list, so that children can be added as it is gone through
  std::set<int> known_;
  NamedCounts files_in_shm_;
  double our_room_ = 0;
  size_t followers_ = 0;
  size_t attempts_ = 0;
  std::optional<double> replaced_after_;
  Survey survey_;
};

}  // namespace

// Imports fill many registries, which would look like leaks, so the survey waits for them to end.
// After an import it takes two quiet polls, since there are moments between two imports with none
// running.
Survey take_survey(int pid, const SurveyOptions& options) {
  constexpr int kMostPolls = 100;
  constexpr double kPause = 0.2;
  for (int poll = 0, quiet = 1; poll < kMostPolls; ++poll) {
    quiet = Surveyor(pid, options).is_importing() ? 0 : quiet + 1;
    if (quiet == 2 || !options.wait(kPause, std::nullopt)) break;
  }
  return Surveyor(pid, options).run();
}

}  // namespace leakline
