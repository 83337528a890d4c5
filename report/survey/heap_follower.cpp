#include "report/survey/heap_follower.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>

#include "report/keepers/filler.h"
#include "report/survey/trend.h"
#include "report/symbolize/source_lines.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

// CPU time. A later whole census is taken only if it is cheap or is needed, so it may go further.
constexpr double kSecondsOfShortCensus = 0.005;
constexpr double kSecondsOfFirstCensus = 0.7;
constexpr double kSecondsOfLaterCensus = 1.5;
// The CPU time that a survey may spend on each of these, for one process.
constexpr double kSecondsForWhole = 0.8;
constexpr double kSecondsForWeighing = 0.15;
constexpr double kSecondsForChains = 0.3;

// A thread's frames may be missed in one reading, or in two.
constexpr int kMostReadingsMissed = 2;
// The most heads of chains at one path. More would be the items of a container, and the container
// is followed instead.
constexpr uint16_t kMostHeads = 16;

template <class Work>
double seconds_taken_by(Work work) {
  const double before = TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID);
  work();
  return TimeBudget::seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
}

Contents one_byte_of(Kind kind) {
  Contents unit;
  unit.amounts[index_of(kind)] = 1;
  return unit;
}

}  // namespace

HeapFollower::HeapFollower(std::unique_ptr<ProcessMemory> memory, const FoundPython& python,
                           const std::string& rules)
    : memory_(std::move(memory)),
      guide_(python.guide),
      ownership_({{.path = python.binary}}, rules),
      python_(*memory_, guide_, names_,
              [this](const std::string& file) {
                return ownership_.is_own({.file = file, .language = Language::python});
              }),
      native_(*memory_, guide_, names_, {}, [](const std::string& /*binary*/) { return false; }) {
  std::error_code error;
  working_folder_ = fs::read_symlink(proc_folder(memory_->pid()) / "cwd", error);
}

std::string HeapFollower::absolute(const std::string& file) const {
  return file.starts_with('<') ? file : (working_folder_ / file).lexically_normal().string();
}

bool HeapFollower::read(double seconds, Depth depth, double rise_per_second, size_t most_bytes) {
  const bool is_last = depth == Depth::last;
  const bool is_whole = reading_ < 0 || (depth != Depth::short_census &&
                                         needs_whole_census(is_last, rise_per_second));
  memory_->refresh();
  std::vector<PathKey> seen;
  {
    Census census(readers_, names_, is_whole,
                  !is_whole      ? kSecondsOfShortCensus
                  : reading_ < 0 ? kSecondsOfFirstCensus
                                 : kSecondsOfLaterCensus,
                  most_bytes);
    const double cost = seconds_taken_by([&] {
      if (is_whole) {
        census.walk.add_lasting_roots();
        memory_->refresh();
      }
      for (const auto& [node, scope] : is_whole ? decltype(users_globals_)() : users_globals_)
        census.walk.start_at(node, node.root_cost, scope);
      census.walk.add_frames();
      census.take();
    });
    if (!memory_->is_alive()) return false;
    // An interpreter that runs no function is starting, or is releasing all that it holds.
    if (std::ranges::count(census.walk.graph.nodes, NodeKind::frame, &Node::kind) == 0 &&
        reading_ >= 0 && !is_whole)
      return true;
    if (is_whole) {
      seconds_on_whole_ += seconds_on_last_whole_ = cost;
      ++whole_censuses_;
      saw_only_a_part = census.walk.is_cut_short;
    }
    turn_reached_ = is_whole ? census.walk.turn_reached()
                             : std::min(census.walk.turn_reached(), kTurnOfLibraries);
    note_roots(census, is_whole);
    ++reading_;
    note_imports();
    seen = tracks_.add(census, reading_, seconds, is_whole);
    if (!is_whole && depth != Depth::short_census)
      tracks_.sweep(census.walk, reading_, seconds, seen);
    find_chains(census);
    follow_chains(census, seconds);
  }
  // The newest items may lie in pages that a long census read before they were made.
  if (is_whole) memory_->refresh();
  weigh_growers(seen, is_last);
  if (is_last) weigh_the_largest();
  if (is_whole) {
    memory_->release();
    malloc_trim(0);
  }
  return true;
}

bool HeapFollower::is_importing() {
  memory_->refresh();
  HeapWalk walk(readers_, names_, {}, {});
  walk.add_frames();
  return std::ranges::any_of(walk.scopes, [](const auto& entry) { return entry.second.is_import; });
}

// A costly whole census is taken only for a rise of memory that is not explained yet. What grows
// may then have been followed only by its address, or be a container that the first census missed.
bool HeapFollower::needs_whole_census(bool is_last, double rise_per_second) const {
  constexpr int kFewestReadings = 8;
  if (seconds_on_whole_ + (is_last ? 1 : 2) * seconds_on_last_whole_ <= kSecondsForWhole)
    return true;
  if (rise_per_second <= 0 || reading_ < kFewestReadings) return false;
  double explained = 0;
  for (const Grower& grower : growers()) {
    const Trend trend = trend_of(grower.amounts);
    if (grower.is_confirmed && trend.is_steady)
      explained +=
          grower.unit.may_cost_more ? rise_per_second : trend.per_second * grower.unit.bytes();
  }
  const bool has_unconfirmed = std::ranges::any_of(tracks_.all, [](const auto& entry) {
    const Track& track = entry.second;
    return track.last_walked <= track.first_walked &&
           trend_of(from_its_onset(track.amounts)).is_steady;
  });
  return explained < rise_per_second / 2 &&
         (has_unconfirmed || (whole_censuses_ == 1 && (is_last || saw_only_a_part)));
}

void HeapFollower::note_imports() {
  if (modules_ == 0) modules_ = python_.python.modules();
  const auto count = static_cast<int64_t>(python_.python.length_of(modules_, Family::dict));
  const int64_t before = std::exchange(module_count_, count);
  if (before == 0 || count <= before) return;
  tracks_.last_import = reading_;
  modules_imported += count - before;
}

void HeapFollower::note_roots(const Census& census, bool is_whole) {
  if (is_whole) users_globals_.clear();
  std::set<std::pair<std::string, int>> counted;
  for (const auto& [id, scope] : census.walk.scopes) {
    if (!scope.is_users) continue;
    const Node& node = census.walk.graph.nodes[id];
    if (is_whole && node.kind == NodeKind::globals) users_globals_.emplace_back(node, scope);
    const std::string file = absolute(scope.file);
    sources_.insert(file);
    if (!scope.is_innermost || !counted.emplace(file, scope.line).second) continue;
    const auto [entry, is_new] = lines_.try_emplace({file, scope.line});
    BusyLine& line = entry->second;
    ++line.share;
    if (!is_new) continue;
    line.pid = memory_->pid();
    line.frame = {.function = scope.function,
                  .file = file,
                  .line = scope.line,
                  .language = Language::python,
                  .own = true};
    line.frame.source = SourceLines(proc_folder(line.pid) / "root").text_of(line.frame);
  }
}

// The job may end at any moment, so a container is weighed as soon as it has risen, and again
// whenever it has risen four times as far.
void HeapFollower::weigh_growers(const std::vector<PathKey>& seen, bool is_last) {
  constexpr size_t kFewestReadings = 3;
  std::vector<std::pair<uint32_t, PathKey>> due;
  for (const PathKey key : seen) {
    const Track& track = tracks_.all[key];
    if (track.is_buffer || track.names.empty() ||
        (track.amounts.size() < kFewestReadings && !is_last))
      continue;
    const Trend trend = trend_of(track.amounts);
    const auto before = weighed_.find(key);
    const double first = track.amounts.front().value;
    if (trend.has_risen &&
        (before == weighed_.end() || (is_last && trend.is_steady) ||
         track.amounts.back().value - first >= 4 * (before->second.amount - first)))
      due.emplace_back(track.turn, key);
  }
  // The user's own come first.
  std::ranges::sort(due);
  for (const auto& entry : due) {
    const PathKey key = entry.second;
    const Track& track = tracks_.all[key];
    const bool is_owed = !weighed_.contains(key) && trend_of(track.amounts).is_steady;
    if (seconds_on_weighing_ > (is_owed ? 2 : 1) * kSecondsForWeighing) continue;
    seconds_on_weighing_ += seconds_taken_by([&] { weigh(track, weighed_[key]); });
  }
}

// The members of a track may hold very different things, as the lists in a dict of metrics do.
void HeapFollower::weigh(const Track& track, Weighed& weighed) {
  constexpr size_t kMostMembers = 8;
  std::vector<Track::Member> risen;
  std::ranges::copy_if(track.members, std::back_inserter(risen),
                       [](const Track::Member& each) { return each.amount > each.first_amount; });
  // A container that is rebuilt in each step is new at every reading.
  if (risen.empty()) risen = {std::ranges::max(track.members, {}, &Track::Member::amount)};
  Contents sum;
  double gains = 0;
  double heaviest = 0;
  Address member_that_matters = 0;
  const size_t count = std::min(risen.size(), kMostMembers);
  for (size_t index = 0; index < count; ++index) {
    const Track::Member& member = risen[index * risen.size() / count];
    const double gain = std::max(member.amount - member.first_amount, 1.0);
    const Contents item = weigh_an_item(readers_, names_, member.node, std::llround(gain), count);
    if (item.bytes() == 0) continue;
    sum.add(item, gain);
    gains += gain;
    if (gain * item.bytes() > heaviest) member_that_matters = member.node.address;
    heaviest = std::max(heaviest, gain * item.bytes());
  }
  if (gains == 0 || !memory_->is_alive()) return;
  if (weighed.amount == 0)
    weighed.filler = find_filler_in_source(track.name()->naming.keeper, sources_,
                                           proc_folder(memory_->pid()) / "root");
  weighed.item = {};
  weighed.item.add(sum, 1 / gains);
  weighed.amount = track.amounts.back().value;
  weighed.member = member_that_matters;
  weighed.copies = std::llround(static_cast<double>(risen.size()) * risen.front().stands_for);
}

void HeapFollower::find_chains(Census& census) {
  constexpr size_t kMostChains = 24;
  for (const NodeId head : census.heads_of_chains) {
    const Trail& trail = census.walk.trails[head];
    if (chains_.size() >= kMostChains || trail.crowd > kMostHeads ||
        chains_.contains(census.path_of(head)))
      continue;
    if (auto naming = census.name(head))
      chains_[census.path_of(head)] = {std::move(*naming),
                                       tracks_.containers_above(census, head),
                                       {census.walk.graph.nodes[head]},
                                       trail.turn};
  }
}

void HeapFollower::follow_chains(Census& census, double seconds) {
  if (chains_.empty()) return;
  std::map<PathKey, std::vector<Node>> heads;
  for (NodeId id = 0; id < census.walk.graph.nodes.size(); ++id) {
    const Node& node = census.walk.graph.nodes[id];
    if (node.kind == NodeKind::object && census.walk.trails[id].turn != kNowhere &&
        chains_.contains(census.path_of(id)))
      heads[census.path_of(id)].push_back(node);
  }
  for (auto& entry : chains_) {
    FollowedChain& followed = entry.second;
    if (const auto found = heads.find(entry.first); found != heads.end()) {
      followed.heads = found->second;
    } else if (followed.turn < turn_reached_) {
      continue;
    }
    followed.last_reading = reading_;
    if (seconds_on_chains_ < kSecondsForChains && followed.heads.size() <= kMostHeads &&
        followed.chain.is_due())
      seconds_on_chains_ += seconds_taken_by(
          [&] { followed.chain.measure(readers_, names_, followed.heads, seconds); });
  }
}

void HeapFollower::weigh_the_largest() {
  constexpr size_t kCandidates = 6;
  std::vector<std::pair<double, const Track*>> containers;
  std::vector<std::pair<double, const Track*>> buffers;
  for (const auto& [key, track] : tracks_.all) {
    const bool is_there =
        track.last_reading == reading_ || (track.is_buffer && track.turn >= turn_reached_);
    if (is_there && !track.names.empty() && !track.members.empty())
      (track.is_buffer ? buffers : containers).emplace_back(track.amounts.back().value, &track);
  }
  // The largest containers of arrays are found through their arrays' sizes, and other containers by
  // their lengths.
  std::set<const Track*> within;
  std::ranges::sort(buffers, std::greater());
  for (const auto& [bytes, track] :
       std::span(buffers).first(std::min(buffers.size(), kCandidates))) {
    Keeper keeper = track->name()->naming.keeper;
    keeper.copies = std::llround(static_cast<double>(track->members.size()) *
                                 track->members.front().stands_for);
    largest.push_back({memory_->pid(), track->kind, std::llround(bytes), keeper});
    for (const PathKey key : track->name()->within) {
      if (const auto outer = tracks_.all.find(key); outer != tracks_.all.end())
        within.insert(&outer->second);
    }
  }
  std::ranges::sort(containers, std::greater());
  // The libraries have many long tables, which must not crowd out the user's containers. Their
  // entries mostly lead to what is there anyway.
  std::array<size_t, 2> weighed{};
  for (const auto& [length, track] : containers) {
    const bool is_near = track->turn < kTurnOfLibraries;
    if (within.contains(track) || track->members.size() != 1 ||
        ++weighed[is_near ? 1 : 0] > kCandidates)
      continue;
    const Contents item = weigh_an_item(readers_, names_, track->members.front().node,
                                        is_near ? std::llround(length) : 1, kCandidates);
    largest.push_back({memory_->pid(), item.kind(), std::llround(length * item.bytes()),
                       track->name()->naming.keeper});
    largest.back().keeper.length = std::llround(length);
  }
}

std::vector<Grower> HeapFollower::growers() const {
  std::vector<Grower> growers;
  for (const auto& [key, track] : tracks_.all) {
    const auto weighed = weighed_.find(key);
    if (track.names.empty() ||
        (!track.is_buffer && (weighed == weighed_.end() || weighed->second.amount == 0)) ||
        !trend_of(track.amounts).has_risen)
      continue;
    Grower& grower = growers.emplace_back(
        Grower{.key = key,
               .within = track.name()->within,
               .naming = track.name()->naming,
               .amounts = from_its_onset(track.amounts),
               .unit = track.is_buffer ? one_byte_of(track.kind) : weighed->second.item,
               .turn = track.turn,
               .has_items = !track.is_buffer,
               .is_confirmed = track.last_walked > track.first_walked,
               .is_released = track.last_reading < reading_ - kMostReadingsMissed});
    if (track.is_buffer) continue;
    Keeper& keeper = grower.naming.keeper;
    keeper.copies = weighed->second.copies;
    const auto rank = [&](const Track::Member& each) {
      return std::pair(each.node.address == weighed->second.member, each.amount);
    };
    if (!track.members.empty())
      keeper.length = std::llround(std::ranges::max(track.members, {}, rank).amount);
    keeper.grown_at = weighed->second.filler;
  }
  for (const auto& [key, followed] : chains_) {
    const Chain& chain = followed.chain;
    if (!chain.has_grown()) continue;
    growers.push_back({.key = key,
                       .within = followed.within,
                       .naming = followed.naming,
                       .amounts = from_its_onset(chain.gained),
                       .unit = chain.link,
                       .turn = followed.turn,
                       .is_size_known = false,
                       .is_confirmed = true,
                       .is_released = followed.last_reading < reading_ - kMostReadingsMissed});
  }
  return growers;
}

std::vector<BusyLine> HeapFollower::busy_lines() const {
  std::vector<BusyLine> lines;
  for (const auto& [place, line] : lines_) {
    // Generated code has no file, and a frame that was read as it changed may have any line.
    if (!line.frame.source.empty()) lines.emplace_back(line).share /= reading_ + 1;
  }
  std::ranges::sort(lines, std::greater(), &BusyLine::share);
  return lines;
}

}  // namespace leakline
