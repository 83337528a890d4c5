// The wording for processes. Every string returned is printable.
#pragma once

#include "report/model/report.h"

namespace leakline {

// "python train.py --lr ***", cut short if it is long.
std::string describe_command(const std::vector<std::string>& command);
// "pid 4121 on node1, rank 0 (python train.py)". The host shows only if the job has several.
std::string describe_process(const Report& report, int id);
// "pids 4121 4130 4131", cut short if there are many.
std::string describe_pids(const Report& report, const std::vector<int>& ids, int64_t unlisted = 0);
// "ranks 0-2, 5".
std::string describe_ranks(std::vector<int> ranks);
// "ray::Trainer on node2", with each part only if it tells something. It may be empty.
std::string describe_placement(const Report& report, const std::vector<int>& ids);
// "9,744 more runs of nvidia-smi -L, which left nothing of note".
std::string describe_folded(const Folded& folded);
// "exited 1", "killed".
std::string describe_state(const Process& process);

// Empty if there are none.
std::string describe_left_out(int64_t processes);
// The tools, or else what --only left out. Empty if there is nothing to say.
std::string describe_unjudged_processes(const Report& report);

// These two are in order, and not made printable.
std::vector<std::string> hosts_of(const Report& report, const std::vector<int>& ids);
std::vector<std::string> ray_titles_of(const Report& report, const std::vector<int>& ids);

// The command with only its program, its script or module, and the names of its options.
std::vector<std::string> without_values(const std::vector<std::string>& command);

}  // namespace leakline
