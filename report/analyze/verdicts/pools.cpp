#include "report/analyze/verdicts/pools.h"

#include "interpose/format/settings.h"
#include "report/analyze/verdicts/own_clock.h"

namespace leakline {
namespace {

std::optional<Evidence> examine_pool(const Job& job, int process, const MappedPool& pool,
                                     Thresholds thresholds) {
  const Series series = pool.resident(job, process);
  const double memory = job.memory.peak_of(process).value;
  const double threshold =
      std::max({static_cast<double>(thresholds.bytes), kNotableBytes, memory / 32});
  auto trend = find_growth(series, threshold);
  if (!trend) trend = find_uneven_growth(series, threshold, memory / 5);
  if (!trend) return std::nullopt;
  const Tick width = Floors(job, process, life_to_explain(job, process)).width();
  Evidence evidence{.kind = Kind::mmap,
                    .line = format::hash_text(pool.mapper.binary),
                    .blamed_stack = 0,
                    .processes = {process},
                    .amount = {0, static_cast<int64_t>(trend->rise)},
                    .library = pool.mapper.binary,
                    .bytes_per_second = trend->per_second,
                    .from = static_cast<Tick>(trend->first * width),
                    .to = static_cast<Tick>(trend->last * width),
                    .curve = curve_of(series, *trend, job.tree.processes[process].started),
                    .shares = pool.sites(job, process)};
  evidence.sites = by_weight(evidence.shares);
  return evidence;
}

}  // namespace

Series MappedPool::resident(const Job& job, int process) const {
  Floors floors(job, process, life_to_explain(job, process));
  for (const Cell* cell : cells) floors.add_pages(*cell);
  Series series = floors.series(Measure::bytes);
  series.acquired.clear();
  return series;
}

std::map<SiteId, double> MappedPool::sites(const Job& job, int process) const {
  std::map<SiteId, double> weights;
  for (const Cell* cell : cells)
    weights[*job.site_at(process, cell->ref)] +=
        std::ranges::max(cell->pages, {}, &Step::bytes).bytes;
  return weights;
}

std::vector<MappedPool> pools_of(const Job& job, int process) {
  std::map<std::string, MappedPool> by_binary;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    // Python's stacks of frames are small mappings, and not worth its symbols.
    constexpr float kSmallest = 64 << 10;
    if (cell.kind != Kind::mmap || cell.is_segment() || cell.pages.empty() ||
        std::ranges::max(cell.pages, {}, &Step::bytes).bytes < kSmallest)
      continue;
    const Mapper mapper = job.facts.mapper_of(cell.stack);
    if (mapper.owner != Mapper::Owner::user)
      by_binary.try_emplace(mapper.binary, MappedPool{mapper, {}})
          .first->second.cells.push_back(&cell);
  }
  std::vector<MappedPool> pools;
  pools.reserve(by_binary.size());
  for (auto& [binary, pool] : by_binary) pools.push_back(std::move(pool));
  return pools;
}

void judge_pools(const Job& job, Thresholds thresholds, std::vector<Evidence>& all) {
  for (int process = 0; process < std::ssize(job.states); ++process) {
    if (!job.is_judged(process) ||
        job.trace.tests.cells.contains(job.ledger_of(process)->identity.id))
      continue;
    for (const MappedPool& pool : pools_of(job, process)) {
      const std::map<SiteId, double> sites = pool.sites(job, process);
      const auto is_of_pool = [&](const Evidence& other) {
        return other.reason == Reason::growing && other.processes.contains(process) &&
               sites.contains(other.sites.front());
      };
      const auto has_line = [&](const Evidence& other) {
        return job.facts.blame(job.sites[other.sites.front()].stack).has_value();
      };
      if (pool.mapper.owner != Mapper::Owner::library) {
        std::erase_if(all, is_of_pool);
        continue;
      }
      auto evidence = examine_pool(job, process, pool, thresholds);
      if (!evidence) continue;
      // A library that maps each block by itself leaves the user's lines on them.
      int64_t on_lines = 0;
      for (const Evidence& other : all)
        on_lines += is_of_pool(other) && has_line(other) && other.amount.count >= thresholds.count
                        ? other.amount.bytes
                        : 0;
      const bool lines_will_do =
          static_cast<double>(on_lines) >= 0.7 * static_cast<double>(evidence->amount.bytes);
      std::erase_if(all, [&](const Evidence& other) {
        return is_of_pool(other) && !(lines_will_do && has_line(other));
      });
      if (!lines_will_do) all.push_back(std::move(*evidence));
    }
  }
}

}  // namespace leakline
