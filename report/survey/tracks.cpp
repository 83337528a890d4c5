#include "report/survey/tracks.h"

#include <algorithm>
#include <cmath>

namespace leakline {
namespace {

// The most containers that are read by their addresses at every reading.
constexpr size_t kMostAddresses = 500;

double sum_of(const Track& track) {
  double sum = 0;
  for (const Track::Member& member : track.members) sum += member.amount * member.stands_for;
  return sum;
}

bool has_gained(const Track& track) {
  return track.amounts.back().value > track.amounts.front().value;
}

// A member that has gone, or has lost half of its items, may be another object by now. It is left
// for the next whole census to find.
bool read_again(const HeapWalk& walk, Track& track) {
  std::vector<Track::Member> left;
  for (const Track::Member& member : track.members) {
    const auto now = walk.reader_of(member.node).container(member.node);
    if (now && static_cast<double>(now->length) >= member.amount / 2)
      left.emplace_back(member).amount = static_cast<double>(now->length);
  }
  track.members = std::move(left);
  return !track.members.empty();
}

}  // namespace

const Track::Name* Track::name() const {
  return names.empty() ? nullptr : &*std::ranges::max_element(names, {}, &Name::votes);
}

// A container stays in its track when a passing function gives it a shorter path. But a new one may
// have the address of one that has gone, and its length then tells which it continues.
PathKey Tracks::track_of(const Census& census, const Counted& holder) const {
  const Node& node = census.walk.graph.nodes[holder.node];
  const auto known = holder.is_buffer ? known_.end() : known_.find(node.address);
  if (known == known_.end() || known->second.type != node.type ||
      known->second.track == holder.path)
    return holder.path;
  const double before = known->second.length;
  if (holder.amount < before / 2) return holder.path;
  const auto at_path = all.find(holder.path);
  return at_path != all.end() && std::abs(at_path->second.last_walked - holder.amount) <
                                     std::abs(before - holder.amount)
             ? holder.path
             : known->second.track;
}

void Tracks::vote(Census& census, Track& track, NodeId member) const {
  constexpr size_t kMostNames = 8;
  const PathKey path = census.path_of(member);
  if (const auto same = std::ranges::find(track.names, path, &Track::Name::path);
      same != track.names.end()) {
    ++same->votes;
    return;
  }
  const auto naming = track.names.size() < kMostNames ? census.name(member) : std::nullopt;
  if (!naming) return;
  track.names.push_back({path, 1, *naming, containers_above(census, member)});
}

std::vector<PathKey> Tracks::containers_above(Census& census, NodeId node) const {
  std::vector<PathKey> keys;
  for (const NodeId id : census.ancestors_of(node)) {
    if (census.walk.graph.nodes[id].kind != NodeKind::container) continue;
    const auto known = known_.find(census.walk.graph.nodes[id].address);
    keys.push_back(known != known_.end() ? known->second.track : census.path_of(id));
  }
  return keys;
}

std::vector<PathKey> Tracks::add(Census& census, int reading, double seconds, bool is_whole) {
  std::vector<PathKey> keys;
  for (const Counted& holder : census.holders) keys.push_back(track_of(census, holder));
  const std::unordered_map<Address, Known> earlier =
      is_whole ? std::exchange(known_, {}) : decltype(known_)();
  std::vector<PathKey> seen;
  std::unordered_map<PathKey, const Counted*> largest;
  for (size_t index = 0; index < keys.size(); ++index) {
    const Counted& holder = census.holders[index];
    const PathKey key = keys[index];
    Track& track = all[key];
    if (std::exchange(track.last_reading, reading) != reading) {
      track.members.clear();
      seen.push_back(key);
    }
    const Node& node = census.walk.graph.nodes[holder.node];
    Track::Member& member =
        track.members.emplace_back(Track::Member{node, holder.stands_for, holder.amount});
    track.kind = holder.kind;
    track.is_buffer = holder.is_buffer;
    track.turn = std::max(track.turn, census.walk.trails[holder.node].turn);
    if (const Counted*& most = largest[key]; most == nullptr || holder.amount > most->amount)
      most = &holder;
    if (holder.is_buffer) continue;
    const auto& past = is_whole ? earlier : known_;
    const auto before = past.find(node.address);
    const uint32_t first = before != past.end() && before->second.track == key
                               ? before->second.first_length
                               : node.size;
    member.first_amount = first;
    known_[node.address] = {key, node.type, first, node.size};
  }
  for (const PathKey key : seen) {
    Track& track = all[key];
    track.last_walked = sum_of(track);
    if (track.amounts.empty()) track.first_walked = track.last_walked;
    record(track, reading, seconds);
    if (has_gained(track) || !track.names.empty()) vote(census, track, largest[key]->node);
  }
  if (is_whole) choose_followed(census, seen, largest);
  for (const PathKey key : followed_) {
    if (read_by_address(census.walk, key, reading, seconds)) seen.push_back(key);
  }
  return seen;
}

// An import fills the libraries' registries. What they gain meanwhile counts as there from the
// start.
void Tracks::record(Track& track, int reading, double seconds) const {
  const double amount = sum_of(track);
  if (std::exchange(track.last_recorded, reading) < last_import && track.turn >= kTurnOfLibraries &&
      !track.amounts.empty()) {
    const double gain = std::max(amount - track.amounts.back().value, 0.0);
    for (Point& earlier : track.amounts) earlier.value += gain;
    track.first_walked += gain;
  }
  track.amounts.push_back({seconds, amount});
}

// A holder that the walk should have found, and did not, has gone and is not read.
bool Tracks::read_by_address(const HeapWalk& walk, PathKey key, int reading, double seconds) {
  Track& track = all.at(key);
  if (track.last_reading == reading || track.is_buffer ||
      track.turn < std::min(walk.turn_reached(), kTurnOfLibraries) || !read_again(walk, track))
    return false;
  track.last_reading = reading;
  record(track, reading, seconds);
  return true;
}

void Tracks::sweep(const HeapWalk& walk, int reading, double seconds, std::vector<PathKey>& seen) {
  // In this order each page is read once.
  std::vector<std::pair<Address, PathKey>> by_address;
  for (const auto& [key, track] : all) {
    if (!track.members.empty()) by_address.emplace_back(track.members.front().node.address, key);
  }
  std::ranges::sort(by_address);
  for (const auto& [address, key] : by_address) {
    if (!read_by_address(walk, key, reading, seconds)) continue;
    seen.push_back(key);
    if (has_gained(all.at(key)) && followed_.size() < 2 * kMostAddresses) followed_.push_back(key);
  }
}

// Chooses the containers to read by address. Those that have gained come first. Then come the
// largest, since a leak that is hours old is among them.
void Tracks::choose_followed(Census& census, const std::vector<PathKey>& seen,
                             const std::unordered_map<PathKey, const Counted*>& largest) {
  std::vector<std::pair<double, PathKey>> ranked;
  for (const PathKey key : seen) {
    const Track& track = all[key];
    ranked.emplace_back(has_gained(track)
                            ? INFINITY
                            : track.last_walked / static_cast<double>(track.members.size()),
                        key);
  }
  std::ranges::sort(ranked, std::greater());
  followed_.clear();
  size_t addresses = 0;
  for (const auto& [rank, key] : ranked) {
    Track& track = all[key];
    if (addresses >= kMostAddresses) break;
    if (track.names.empty()) vote(census, track, largest.at(key)->node);
    if (track.is_buffer || track.members.size() > kMostAddresses / 4) continue;
    followed_.push_back(key);
    addresses += track.members.size();
  }
}

}  // namespace leakline
