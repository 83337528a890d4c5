#include "interpose/lifecycle/rank.h"

#include <cstdlib>

#include "interpose/lifecycle/environment.h"
#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/sys/text.h"

namespace leakline::rank {
namespace {

// The first five are those that a worker may set for itself.
enum Variable {
  kRank,
  kLocalRank,
  kNodeRank,
  kLocalWorldSize,
  kLocalSize,
  kOpenMpi,
  kMpich,
  kPmix,
  kSlurmTask,
  kSlurmJob,
  kSlurmStep,
  kSlurmTasks,
  kWorldSize,
  kOpenMpiSize,
  kMpichSize
};
constexpr auto kNames = std::to_array<std::string_view>(
    {"RANK", "LOCAL_RANK", "NODE_RANK", "LOCAL_WORLD_SIZE", "LOCAL_SIZE", "OMPI_COMM_WORLD_RANK",
     "PMI_RANK", "PMIX_RANK", "SLURM_PROCID", "SLURM_JOB_ID", "SLURM_STEP_ID",
     "SLURM_STEP_NUM_TASKS", "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"});

// -1 for one that is not set. These are copies, since another thread may be changing `environ`.
constinit std::array<std::atomic<int>, kNames.size()> values{};
LEAKLINE_PER_PROCESS std::array<std::atomic<bool>, kLocalSize + 1> was_set_by_program{};
LEAKLINE_PER_PROCESS std::atomic<bool> hands_out_ranks = false;

int parse(std::string_view text) {
  const auto number = format::parse_number(text);
  return number && *number <= INT32_MAX ? static_cast<int>(*number) : -1;
}

// sbatch and salloc call a whole script task 0, and a lone task may start any number of ranks.
bool is_one_of_slurms_ranks() {
  return values[kSlurmTask] > 0 || values[kSlurmJob] < 0 ||
         (values[kSlurmStep] >= 0 && values[kSlurmTasks] != 1);
}

int size_around(int rank, Variable size) {
  constexpr int kLargest = (1 << 24) - 1;
  return rank < values[size] && values[size] <= kLargest ? values[size].load() : 0;
}

void note(std::string_view name, std::string_view text) {
  const size_t index = std::ranges::find(kNames, name) - kNames.begin();
  if (index >= was_set_by_program.size() || this_thread.in_vfork_child || !is_tracing()) return;
  const int before = values[index].exchange(parse(text));
  if (was_set_by_program[index].exchange(true) && before != values[index] && index <= kNodeRank)
    hands_out_ranks = true;
  const Rank now = current();
  if (now.is_of_task && !hands_out_ranks) return;
  ledger::header().later_rank = now.number < 0 || hands_out_ranks ? -1 : now.number + 1;
}

}  // namespace

void read_environment() {
  for (size_t index = 0; index < kNames.size(); ++index)
    values[index] = parse(environment::variable(kNames[index]));
}

// Launchers nest, as when Slurm starts torchrun, so the innermost one's variables are read first.
Rank current() {
  // Lightning's own launcher passes on whatever RANK it has found, and does not say how many ranks
  // the nodes before this one have.
  const bool is_lightnings = values[kLocalRank] >= 0 && values[kNodeRank] >= 0 &&
                             values[kLocalWorldSize] < 0 && values[kLocalSize] < 0;
  if (is_lightnings && values[kNodeRank] == 0) return {values[kLocalRank]};
  if (values[kRank] >= 0) {
    const bool is_of_node =
        values[kRank] < values[kLocalRank] || (is_lightnings && values[kRank] == values[kNodeRank]);
    if (is_of_node) return {};
    return {values[kRank], false, is_lightnings ? 0 : size_around(values[kRank], kWorldSize)};
  }
  for (const auto& [variable, size] : {std::pair{kOpenMpi, kOpenMpiSize},
                                       {kMpich, kMpichSize},
                                       {kPmix, kSlurmTasks},
                                       {kSlurmTask, kSlurmTasks}}) {
    const int number = values[variable];
    if (number < 0 || (variable == kSlurmTask && !is_one_of_slurms_ranks())) continue;
    const bool is_of_node =
        number < values[kLocalRank] || (is_lightnings && number == values[kNodeRank]);
    return is_of_node ? Rank{} : Rank{number, true, size_around(number, size)};
  }
  return {};
}

LEAKLINE_EXPORT int setenv(const char* name, const char* value, int replaces) noexcept {
  const int result = REAL(setenv)(name, value, replaces);
  if (result == 0 && replaces != 0 && value != nullptr) note(name, value);
  return result;
}

LEAKLINE_EXPORT int putenv(char* entry) noexcept {
  const int result = REAL(putenv)(entry);
  if (result != 0) return result;
  std::string_view value = entry;
  const std::string_view name = take_field(value, '=');
  note(name, value);
  return 0;
}

}  // namespace leakline::rank
