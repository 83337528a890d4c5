#include "report/hosts/host_files.h"

#include <algorithm>

#include "interpose/format/terms.h"
#include "report/hosts/summary.h"

namespace leakline {
namespace {

// From HOST-PID-ID-job-JOB.ledger. It is empty for a command that made no ledger of its own.
std::string host_of_ledger(std::string_view name) {
  name = name.substr(0, name.rfind(format::kJobInName));
  name = name.substr(0, name.rfind('-'));
  const size_t dash = name.rfind('-');
  return std::string(name.substr(0, dash == std::string_view::npos ? 0 : dash));
}

class HostList {
 public:
  bool add_ledgers(const fs::path& folder) {
    for (const fs::path& path : files_in(folder, format::kLedgerSuffix)) {
      const std::string name = path.filename();
      const std::optional<uint64_t> job = job_in(name, format::kLedgerSuffix);
      if (!job) return false;
      const std::string host = leader_of(host_of_ledger(name));
      const std::string other = leader_of(host_of_job_.try_emplace(*job, host).first->second);
      if (other != host) leaders_[host] = other;
      ledgers_[{host, folder}].insert(*job);
    }
    return true;
  }

  // A summary whose ledgers are not beside it stands for a host by itself.
  std::vector<HostFiles> with_summaries(const std::vector<fs::path>& folders) {
    std::map<std::string, HostFiles> by_leader;
    for (const auto& [place, jobs] : ledgers_) {
      // An untraced command goes with any host, since its ledger's name has none.
      const std::string leader =
          leader_of(place.first.empty() ? ledgers_.rbegin()->first.first : place.first);
      HostFiles& host = by_leader.try_emplace(leader, HostFiles{leader}).first->second;
      if (std::ranges::count(host.folders, place.second) == 0) host.folders.push_back(place.second);
      host.jobs.insert(jobs.begin(), jobs.end());
    }
    std::vector<HostFiles> hosts;
    for (const fs::path& folder : folders) {
      for (const fs::path& path : files_in(folder, kHostSummarySuffix)) {
        const auto known = by_leader.find(leader_of(path.stem()));
        if (known != by_leader.end() && std::ranges::count(known->second.folders, folder) != 0) {
          known->second.summaries.push_back(path);
        } else {
          hosts.push_back({.name = path.stem(), .summaries = {path}});
        }
      }
    }
    for (auto& [leader, host] : by_leader) hosts.push_back(std::move(host));
    std::ranges::stable_sort(hosts, {}, &HostFiles::name);
    return hosts;
  }

 private:
  [[nodiscard]] std::string leader_of(std::string host) const {
    while (leaders_.contains(host)) host = leaders_.at(host);
    return host;
  }

  std::map<std::pair<std::string, fs::path>, std::set<uint64_t>> ledgers_;
  std::map<uint64_t, std::string> host_of_job_;
  std::map<std::string, std::string> leaders_;
};

}  // namespace

std::string host_in_file_names(std::string host) {
  std::ranges::replace_if(
      host, [](char letter) { return letter <= ' ' || letter == '\x7f' || letter == '/'; }, '_');
  return host;
}

std::optional<std::vector<HostFiles>> list_hosts(const std::vector<fs::path>& folders) {
  HostList list;
  for (const fs::path& folder : folders) {
    if (!list.add_ledgers(folder)) return std::nullopt;
  }
  return list.with_summaries(folders);
}

}  // namespace leakline
