#include "report/hosts/catalogue.h"

#include "interpose/format/hash.h"
#include "interpose/format/settings.h"
#include "report/base/words.h"
#include "report/hosts/sums.h"
#include "report/model/site_mentions.h"

namespace leakline {
namespace {

// Sites that nothing mentions are added only up to this number.
constexpr size_t kMostSites = 4096;
constexpr size_t kMostProcessesOfSite = 64;

// Folders are left out, since each host may have its own copy of the code.
std::string key_of(const Frame& frame) {
  return std::string(file_name(frame.file))
      .append(1, '\n')
      .append(frame.function)
      .append(1, '\n')
      .append(file_name(frame.module))
      .append(1, '\n')
      .append(std::to_string(frame.line != 0 ? frame.line : frame.offset));
}

void add_site(Site& sum, const Site& part) {
  for (const auto field : {&Site::amount, &Site::grown, &Site::held, &Site::before_teardown})
    sum.*field += part.*field;
  sum.exact = sum.exact && part.exact;
  sum.mapped_by += part.mapped_by;
  for (const NameGroup& group : part.name_groups) {
    const auto known = std::ranges::find(sum.name_groups, group.pattern, &NameGroup::pattern);
    if (known != sum.name_groups.end()) known->count += group.count;
  }
}

}  // namespace

void Catalogue::open_host(const Report& part) {
  part_ = &part;
  frame_hashes_.assign(part.frames.size(), 0);
  frames_.assign(part.frames.size(), {});
  processes_.assign(part.processes.size(), {});
  sites_.assign(part.sites.size(), {});
  for (const Process& each : part.processes) {
    if (merged_.processes.size() < most_processes_) process(each.id);
  }
}

FrameId Catalogue::frame(FrameId id) {
  std::optional<FrameId>& known = frames_.at(id);
  if (known) return *known;
  const Frame& frame = part_->frames[id];
  const auto [entry, added] = frames_by_key_.try_emplace(key_of(frame), merged_.frames.size());
  if (added) merged_.frames.push_back(frame);
  if (std::string& source = merged_.frames[entry->second].source; source.empty())
    source = frame.source;
  return *(known = entry->second);
}

std::optional<FrameId> Catalogue::frame(std::optional<FrameId> id) {
  return id ? std::optional(frame(*id)) : std::nullopt;
}

int Catalogue::process(int id) {
  constexpr size_t kPointsOfProcess = 24;
  std::optional<int>& known = processes_.at(id);
  if (known) return *known;
  Process& process = merged_.processes.emplace_back(part_->processes[id]);
  process.id = static_cast<int>(merged_.processes.size()) - 1;
  for (std::optional<int>* relative : {&process.parent, &process.replaces}) {
    if (*relative) *relative = listed_process(**relative);
  }
  process.resident = thinned_curve(process.resident, kPointsOfProcess);
  return *(known = process.id);
}

int Catalogue::site(int id) { return *find_site(id, true); }

std::optional<int> Catalogue::find_site(int id, bool may_add) {
  std::optional<int>& known = sites_.at(id);
  if (known) return known;
  const Site& part = part_->sites[id];
  uint64_t key = mix(mix(index_of(part.kind), static_cast<uint64_t>(part.pool)),
                     part.reserved ? 1 : 0, part.device.value_or(-1));
  for (const FrameId frame : part.stack) {
    if (frame_hashes_[frame] == 0)
      frame_hashes_[frame] = format::hash_text(key_of(part_->frames[frame]));
    key = mix(key, frame_hashes_[frame]);
  }
  // A report without stacks still has the line.
  if (part.blame) key = mix(key, format::hash_text(key_of(part_->frames[*part.blame])));
  if (const auto found = sites_by_key_.find(key); found != sites_by_key_.end()) {
    add_site(merged_.sites[found->second], part);
    return known = found->second;
  }
  if (!may_add) return std::nullopt;
  Site& site = merged_.sites.emplace_back(part);
  site.id = sites_by_key_[key] = static_cast<int>(merged_.sites.size()) - 1;
  site.processes.clear();
  for (FrameId& each : site.stack) each = frame(each);
  site.blame = frame(site.blame);
  listed_by_such_hosts_.push_back(0);
  return known = site.id;
}

void Catalogue::close_host(size_t top) {
  Tally listed{};
  for (const Site& site : part_->sites) ++listed[index_of(site.kind)];
  const auto has_left_out = [&](Kind kind) {
    return top != 0 && std::cmp_greater_equal(listed[index_of(kind)], top);
  };
  for (const Kind kind : kKinds) hosts_that_left_out_[index_of(kind)] += has_left_out(kind) ? 1 : 0;
  for (int id = 0; id < std::ssize(part_->sites); ++id) {
    const std::optional<int> place = find_site(id, merged_.sites.size() < kMostSites);
    if (!place) continue;
    Site& site = merged_.sites[*place];
    listed_by_such_hosts_[*place] += has_left_out(site.kind) ? 1 : 0;
    for (const int each : part_->sites[id].processes) {
      if (listed_process(each) && site.processes.size() < kMostProcessesOfSite)
        site.processes.push_back(*listed_process(each));
    }
  }
  for (const Process& each : part_->processes)
    merged_.unlisted += listed_process(each.id) || each.state == State::replaced ? 0 : 1;
  part_ = nullptr;
}

void Catalogue::finish(size_t top) {
  std::vector<Site>& sites = merged_.sites;
  const std::vector<int*> mentions = mentions_of_sites(merged_);
  std::vector<bool> is_mentioned(sites.size());
  for (const int* site : mentions) is_mentioned[*site] = true;
  std::vector<int> listed_as(sites.size());
  std::ranges::stable_sort(sites, {}, [&](const Site& site) {
    return rank_in_list(site.kind, site.reserved,
                        merged_.is_live ? site.held : site.before_teardown);
  });
  std::array<size_t, kKindCount> others{};
  std::erase_if(sites, [&](const Site& site) {
    return !is_mentioned[site.id] && ++others[index_of(site.kind)] > top && top != 0;
  });
  for (Site& site : sites) {
    site.exact =
        site.exact && (is_mentioned[site.id] ||
                       listed_by_such_hosts_[site.id] >= hosts_that_left_out_[index_of(site.kind)]);
    listed_as[site.id] = static_cast<int>(&site - sites.data());
    site.id = listed_as[site.id];
  }
  for (int* site : mentions) *site = listed_as[*site];
}

}  // namespace leakline
