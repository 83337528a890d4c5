#include "report/analyze/job/process_tree.h"

#include <elf.h>
#include <sys/stat.h>

#include <sstream>

#include "interpose/format/pattern.h"
#include "report/analyze/job/complaints.h"
#include "report/analyze/job/ranks.h"
#include "report/analyze/job/ray.h"
#include "report/base/words.h"
#include "report/model/process_text.h"

namespace leakline {
namespace {

struct Member {
  Process process;
  Image* image = nullptr;
  Member* parent = nullptr;
  Member* replaces = nullptr;
  std::string why_untraced;
  bool keeps_values = false;  // the user asked for them in the ledger that has its command
};

// A pid together with its host, boot and pid namespace, since it is unique only within those.
using Place = std::tuple<std::string, uint64_t, uint64_t, int>;
Place place_of(const Ledger& knower, int pid) {
  return {knower.host, knower.identity.boot, knower.identity.pid_namespace, pid};
}

struct Launch {
  Member* launcher;
  const Resource* record;
  double seconds;
  bool has_ledger = false;
};

// The program and then its arguments.
std::vector<std::string> words_of(const Resource& launch) {
  std::vector<std::string> words;
  std::istringstream name(launch.name);
  for (std::string word; std::getline(name, word, format::kArgumentSeparator);)
    words.push_back(word);
  return words;
}

const Identity& identity_of(const Member& member) { return member.image->ledger.identity; }

double seconds_of(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

// Whether the child is so new that it may not have made its ledger yet.
bool is_starting(const Identity& parent, int pid, Tick started) {
  const double age = seconds_of(clock_ns(CLOCK_MONOTONIC) - parent.start_monotonic_ns) -
                     started * format::kTickSeconds;
  return age < 2 && is_alive(parent, pid);
}

// Empty if we cannot tell, as for a program on another machine.
std::string why_preload_fails(const std::string& program) {
  struct stat status {};
  if (!program.starts_with('/') || stat(program.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return "";
  if (program.find("/valgrind/") != std::string::npos) return "it runs under Valgrind";
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) return "it is setuid";
  try {
    const std::string start = read_regular_file(program, 4096);
    const bool has_loader = start.find("/ld-") != std::string::npos;
    return start.starts_with(ELFMAG) && !has_loader ? "it is statically linked" : "";
  } catch (const Unreadable&) {
    return "";
  }
}

class Builder {
 public:
  explicit Builder(Trace& trace) {
    // Clocks on different machines are never compared: each host's first process starts at 0.
    std::map<std::pair<std::string, uint64_t>, int64_t> host_starts;
    for (const Image& image : trace.images) {
      const Identity& self = image.ledger.identity;
      int64_t& start =
          host_starts.try_emplace({image.ledger.host, self.boot}, self.start_monotonic_ns)
              .first->second;
      start = std::min(start, self.start_monotonic_ns);
    }
    std::ranges::sort(trace.images, {},
                      [](const Image& image) { return image.ledger.identity.start_monotonic_ns; });
    for (Image& image : trace.images)
      add(image, host_starts[{image.ledger.host, image.ledger.identity.boot}]);
    for (Member& member : members_) link(member);
    for (const auto& [place, launches] : launches_) {
      for (const Launch& launch : launches) {
        if (!launch.has_ledger) add_without_ledger(launch);
      }
    }
    for (size_t index = 0; index < trace.images.size(); ++index)
      add_starting_forks(members_[index]);
    for (size_t index = 0; index < trace.images.size(); ++index) note_deaths(members_[index]);
  }

  std::deque<Member>& members() { return members_; }

 private:
  void add(Image& image, int64_t host_start_ns) {
    const Ledger& ledger = image.ledger;
    const Identity& self = ledger.identity;
    Member& member = members_.emplace_back();
    member.image = &image;
    member.keeps_values = ledger.has(format::kKeepsValues);
    Process& process = member.process;
    process.job = self.job;
    process.host = ledger.host;
    process.pid = self.pid;
    if (self.rank >= 0) process.rank = self.rank;
    process.command = ledger.command;
    process.started = seconds_of(self.start_monotonic_ns - host_start_ns);
    process.ended = process.started + seconds_of(image.elapsed_ns);
    process.state = ledger.has(format::kUntraced) ? State::untraced
                    : ledger.has(format::kExited) ? State::exited
                    : image.running               ? State::running
                                                  : State::killed;
    // A process that waits calls no hook, so only the sampler of /proc knows how long it lived.
    if (process.state == State::killed && !ledger.readings.empty())
      process.ended = std::max(
          process.ended, process.started + ledger.readings.back().tick * format::kTickSeconds);
    if (ledger.has(format::kExited)) process.exit_status = ledger.exit_status;
    if (process.state == State::untraced && !process.command.empty())
      member.why_untraced = why_preload_fails(process.command[0]);
    by_id_[self.id] = &member;
    by_place_[place_of(ledger, self.pid)].push_back(&member);
    for (const Resource& record : ledger.resources) {
      if (record.role != format::Role::launch || !record.has(format::kLive)) continue;
      launches_[place_of(ledger, static_cast<int>(record.number))].push_back(
          {&member, &record, process.started + record.tick * format::kTickSeconds});
    }
  }

  // The last image to start at that place before `member` did.
  Member* predecessor(const Member& member, int pid) {
    Member* found = nullptr;
    for (Member* other : by_place_[place_of(member.image->ledger, pid)]) {
      if (other != &member && other->process.started < member.process.started) found = other;
    }
    return found;
  }

  static void succeed(Member& member, Member& old) {
    old.process.state = State::replaced;
    old.process.ended = std::min(old.process.ended, member.process.started);
    member.replaces = &old;
    member.parent = old.parent;
  }

  // system and popen do not tell the pid, so their shells are known by their commands. The name of
  // a launch may have been cut short.
  Launch* shell_launch_of(const Member& member) {
    const std::vector<std::string>& command = member.process.command;
    if (command.size() < 3 || command[1] != "-c") return nullptr;
    Launch* found = nullptr;
    for (Launch& launch : launches_[place_of(member.image->ledger, 0)]) {
      if (launch.has_ledger || launch.seconds > member.process.started) continue;
      std::vector<std::string> words = words_of(*launch.record);
      words.resize(4);
      if (!command.back().starts_with(words.back())) continue;
      if (launch.launcher->process.pid == identity_of(member).parent_pid) return &launch;
      found = &launch;  // which may have ended before the shell asked for its parent
    }
    return found;
  }

  void add_starting_forks(Member& parent) {
    const Ledger& ledger = parent.image->ledger;
    for (const Resource& record : ledger.resources) {
      const auto pid = static_cast<int>(record.number);
      if (record.role != format::Role::child || !record.has(format::kLive) || record.was_launched ||
          !by_place_[place_of(ledger, pid)].empty() || parent.image->running ||
          !is_starting(identity_of(parent), pid, record.tick))
        continue;
      Member& member = members_.emplace_back();
      member.parent = &parent;
      member.keeps_values = parent.keeps_values;
      member.process = {
          .host = ledger.host, .pid = pid, .rank = parent.process.rank, .command = ledger.command};
      member.process.started = member.process.ended = parent.process.ended;
    }
  }

  // Learns how processes died: this one from ProcSampler's note in its ledger, and its children
  // from its own calls to wait.
  void note_deaths(Member& member) {
    const Ledger& ledger = member.image->ledger;
    if (member.process.state == State::killed) {
      if (ledger.death.signal != 0) member.process.signal = ledger.death.signal;
      member.process.oom_kills = ledger.death.oom_kills;
    }
    for (const Resource& record : ledger.resources) {
      if (record.role != format::Role::death || !record.has(format::kLive)) continue;
      const double waited = member.process.started + (record.tick + 2.0) * format::kTickSeconds;
      Member* child = nullptr;
      for (Member* other : by_place_[place_of(ledger, static_cast<int>(record.number))]) {
        if (other->process.started < waited) child = other;
      }
      if (child != nullptr && child->process.state == State::killed)
        child->process.signal = record.killing_signal;
    }
  }

  void link(Member& member) {
    const Identity& self = identity_of(member);
    if (self.forked_from != 0) {
      Member* parent = by_id_[self.forked_from];
      if (parent != nullptr && parent->process.started < member.process.started)
        member.parent = parent;
      return;
    }
    if (member.image->ledger.has(format::kAnswered)) {
      member.parent = predecessor(member, self.parent_pid);
      return;
    }
    Launch* launch = nullptr;
    for (Launch& candidate : launches_[place_of(member.image->ledger, self.pid)]) {
      const bool fits = !candidate.has_ledger && candidate.launcher != &member &&
                        candidate.seconds <= member.process.started;
      if (fits && (launch == nullptr || candidate.seconds >= launch->seconds)) launch = &candidate;
    }
    if (launch == nullptr) launch = shell_launch_of(member);
    if (launch != nullptr) launch->has_ledger = true;
    Member* old = predecessor(member, self.pid);
    // exec by a raw system call leaves no launch.
    const bool replaces_old = old != nullptr && old->process.state == State::killed &&
                              (launch != nullptr ? launch->launcher == old
                                                 : identity_of(*old).parent_pid == self.parent_pid);
    if (replaces_old) return succeed(member, *old);
    member.parent = launch != nullptr ? launch->launcher : predecessor(member, self.parent_pid);
  }

  void add_without_ledger(const Launch& launch) {
    const Resource& record = *launch.record;
    Member& launcher = *launch.launcher;
    const bool is_exec = record.number == launcher.process.pid;
    if (is_exec && launcher.process.state != State::killed) return;  // the call is under way
    // A child that came and went while we read the launcher's ledger may have been folded.
    if (launcher.image->running && !record.has(format::kNoPreload) &&
        launcher.process.ended - launch.seconds < 2 &&
        !is_alive(identity_of(launcher), static_cast<int>(record.number)))
      return;
    Member& member = members_.emplace_back();
    Process& process = member.process;
    process.host = launcher.process.host;
    process.pid = static_cast<int>(record.number);
    process.rank = launcher.process.rank;
    process.started = process.ended = std::max(launch.seconds, launcher.process.started + 1e-6);
    process.command = words_of(record);
    const std::string program = process.command.empty() ? "" : process.command.front();
    if (!process.command.empty()) process.command.erase(process.command.begin());
    member.parent = &launcher;
    member.keeps_values = launcher.keeps_values;
    if (is_exec) succeed(member, launcher);

    member.why_untraced = record.has(format::kNoPreload)
                              ? "its environment lost LD_PRELOAD or LEAKLINE_OUT"
                          : record.has(format::kOtherJob)
                              ? "it was given a trace of its own, which is not part of this one"
                              : why_preload_fails(program);
    process.state = State::untraced;
    if (!member.why_untraced.empty()) return;
    if (record.killing_signal != 0) {
      process.state = State::killed;
      process.signal = record.killing_signal;
    }
    const int owner = process.pid != 0 ? process.pid : launcher.process.pid;
    if (is_starting(identity_of(launcher), owner, record.tick)) process.state = State::running;
  }

  std::deque<Member> members_;
  std::map<uint64_t, Member*> by_id_;
  std::map<Place, std::vector<Member*>> by_place_;
  std::map<Place, std::vector<Launch>> launches_;
};

std::vector<int> commands_in(const ProcessTree& tree) {
  std::map<uint64_t, int> by_job;
  for (const Process& process : tree.processes) {
    if (tree.images[process.id] != nullptr) by_job.try_emplace(process.job, process.id);
  }
  std::set<int> commands;
  for (const auto& [id, process] : by_job) commands.insert(process);
  for (const Process& process : tree.processes) {
    if (process.replaces && commands.erase(*process.replaces) != 0) commands.insert(process.id);
  }
  return {commands.begin(), commands.end()};
}

}  // namespace

bool is_left_out(const Selection& selection, std::string_view command) {
  return !selection.only.empty() &&
         std::ranges::none_of(selection.only, [&](const std::string& pattern) {
           return format::matches_command(pattern, command);
         });
}

ProcessTree build_process_tree(Trace& trace, const Selection& selection,
                               const Suppressions& suppressions) {
  Builder builder(trace);
  std::vector<Member*> order;
  for (Member& member : builder.members()) order.push_back(&member);
  std::ranges::stable_sort(order, {}, [](const Member* member) { return member->process.started; });
  for (size_t id = 0; id < order.size(); ++id) order[id]->process.id = static_cast<int>(id);

  ProcessTree tree;
  Complaints problems;
  Complaints warnings;
  std::map<int, double> snapshot_times;
  for (Member* member : order) {
    Process& process = member->process;
    if (member->parent != nullptr) process.parent = member->parent->process.id;
    if (member->replaces != nullptr) process.replaces = member->replaces->process.id;
    const std::string command = joined(process.command, " ");
    process.is_left_out = is_left_out(selection, command);
    if (!member->keeps_values && !selection.shows_values)
      process.command = without_values(process.command);
    if (process.state == State::untraced && !process.is_left_out) {
      const Rule* excuse = suppressions.match_untraced(command);
      if (excuse != nullptr) tree.excuses.push_back(excuse);
      const std::string why = member->why_untraced.empty()
                                  ? "it may be static or setuid, or unable to write the trace"
                                  : member->why_untraced;
      if (excuse == nullptr) problems.add("untraced, because " + why, process);
    }
    if (process.state == State::running && !process.is_left_out &&
        suppressions.match_untraced(command) == nullptr)
      tree.unfinished.push_back(process.id);
    tree.processes.push_back(process);
    tree.images.push_back(member->image);
    if (member->image == nullptr) continue;
    if (!process.is_left_out)
      complain_of_ledger(member->image->ledger, process, problems, warnings);
    for (const auto& [number, mark] : member->image->marks) {
      snapshot_times[number] =
          std::max(snapshot_times[number], process.started + seconds_of(mark.elapsed_ns));
    }
  }
  forget_doubtful_ranks(trace, tree);
  add_ray(trace, selection, suppressions, tree, problems);
  selection.is_ray_node ? tree.unfinished.clear() : void(tree.commands = commands_in(tree));
  for (const auto& [number, seconds] : snapshot_times) tree.snapshots.push_back({number, seconds});
  tree.problems = problems.sentences();
  if (!selection.only.empty() && std::ranges::all_of(tree.processes, &Process::is_left_out)) {
    tree.problems.push_back("no process's command matches --only " +
                            joined(selection.only, " or ") +
                            "; a command has its values only with --arguments");
  }
  tree.warnings = warnings.sentences();
  return tree;
}

}  // namespace leakline
