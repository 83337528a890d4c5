// The frames, processes and sites of a merged report. Each method takes an index into the report of
// the host that is being added, and returns one into the merged report.
#pragma once

#include <map>
#include <unordered_map>

#include "report/model/report.h"

namespace leakline {

class Catalogue {
 public:
  // It lists the processes of whole hosts up to `most_processes`, and later ones only on request.
  Catalogue(Report& merged, size_t most_processes)
      : merged_(merged), most_processes_(most_processes) {}

  // The report has to stay until close_host().
  void open_host(const Report& part);
  // Adds the host's other sites, and counts the processes that were not listed. It had left out all
  // but `top` sites of each kind.
  void close_host(size_t top);
  // Keeps `top` sites of each kind besides those that the report mentions, or all for 0, and puts
  // them in the report's order.
  void finish(size_t top);

  FrameId frame(FrameId id);
  std::optional<FrameId> frame(std::optional<FrameId> id);
  int process(int id);
  [[nodiscard]] std::optional<int> listed_process(int id) const { return processes_.at(id); }
  int site(int id);

 private:
  using Tally = std::array<int64_t, kKindCount>;

  std::optional<int> find_site(int id, bool may_add);

  Report& merged_;
  size_t most_processes_;
  std::unordered_map<std::string, FrameId> frames_by_key_;
  std::unordered_map<uint64_t, int> sites_by_key_;
  // A site's amount is exact only if each host that had left out sites of its kind had listed it.
  Tally hosts_that_left_out_{};
  std::vector<int64_t> listed_by_such_hosts_;

  const Report* part_ = nullptr;
  std::vector<uint64_t> frame_hashes_;  // 0 until one is needed
  std::vector<std::optional<FrameId>> frames_;
  std::vector<std::optional<int>> processes_;
  std::vector<std::optional<int>> sites_;
};

}  // namespace leakline
