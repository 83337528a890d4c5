#include "report/analyze/findings/gpu_pools.h"

#include "report/base/words.h"

namespace leakline {
namespace {

// The pool of the innermost library on the cell's stack that is known to have one. Null if a frame
// of the user's lies between that library and the driver's call.
const GpuPool* gpu_pool_behind(const Job& job, const Cell& cell) {
  if (!is_cuda_memory(cell.kind) || cell.pool() != Pool::none) return nullptr;
  const Stacks& stacks = job.trace.stacks;
  for (uint32_t node = cell.stack; node != 0; node = stacks.nodes()[node].caller) {
    const Source& source = stacks.sources()[stacks.nodes()[node].source];
    // What NCCL, cuBLAS or cuDNN takes for itself is in no pool, whoever called it.
    const std::string_view name = file_name(source.path);
    if (source.language != Language::native || name.starts_with("libnccl") ||
        (name.starts_with("libcu") && !name.starts_with("libcuda")))
      break;
    for (const GpuPool& pool : kGpuPools) {
      if (pool.kind == cell.kind && std::ranges::any_of(pool.marks, [&](std::string_view mark) {
            return !mark.empty() && source.path.find(mark) != std::string::npos;
          }))
        return &pool;
    }
  }
  return nullptr;
}

// The pools that are switched on. They are told by their few releases, since a library whose pool
// is switched off gives the driver back much of what it takes.
std::set<const GpuPool*> gpu_pools_in_use(const Job& job, int process) {
  constexpr double kFewestReleases = 16;
  struct Traffic {
    double acquired = 0;
    double released = 0;
  };
  std::map<const GpuPool*, Traffic> traffic;
  const Ledger& ledger = *job.ledger_of(process);
  for (const Cell& cell : ledger.cells) {
    const GpuPool* pool = gpu_pool_behind(job, cell);
    if (pool == nullptr) continue;
    // Even a pool releases everything at exit, so the most that it kept does not count as released.
    const float most_kept =
        cell.floor.empty() ? 0 : std::ranges::max(cell.floor, {}, &FloorChange::count).count;
    traffic[pool].acquired += cell.acquired;
    traffic[pool].released += cell.acquired - most_kept;
  }
  std::set<const GpuPool*> pools;
  for (const auto& [pool, its] : traffic) {
    if (its.released < std::max(its.acquired / 4, kFewestReleases)) pools.insert(pool);
  }
  return pools;
}

}  // namespace

void mark_gpu_pools(const Job& job, std::vector<Evidence>& all) {
  for (Evidence& evidence : all) {
    if (evidence.reason != Reason::growing || !is_cuda_memory(evidence.kind)) continue;
    const int process = *evidence.processes.begin();
    const std::vector<SiteId>& sites = job.site_of[process];
    const auto site = std::ranges::find(sites, evidence.sites.front());
    const GpuPool* pool =
        site == sites.end()
            ? nullptr
            : gpu_pool_behind(job, job.ledger_of(process)->cells[site - sites.begin()]);
    if (pool == nullptr || !gpu_pools_in_use(job, process).contains(pool)) continue;
    evidence.gpu_pool = pool;
    evidence.approximate = true;
    evidence.steps.reset();
  }
}

std::set<std::string> warnings_of_gpu_pools(const Job& job) {
  std::set<std::string> warnings;
  for (int process = 0; process < std::ssize(job.states); ++process) {
    if (!job.states[process].included || job.ledger_of(process)->cards.empty()) continue;
    for (const GpuPool* pool : gpu_pools_in_use(job, process)) {
      if (pool->takes_the_card)
        warnings.insert("a GPU leak inside " + std::string(pool->library) +
                        "'s pool is not seen until the pool has to grow; to see each buffer, " +
                        std::string(pool->to_be_exact));
    }
  }
  return warnings;
}

}  // namespace leakline
