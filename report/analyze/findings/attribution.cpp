#include "report/analyze/findings/attribution.h"

#include <cmath>
#include <numeric>

#include "report/analyze/job/process_state.h"

namespace leakline {
namespace {

using Shares = std::map<SiteId, double>;

struct Turnover {
  double acquired = 0;
  double kept = 0;
};

double sum_of(const Shares& shares) {
  return std::transform_reduce(shares.begin(), shares.end(), 0.0, std::plus(),
                               [](const auto& entry) { return entry.second; });
}

// The heaviest first.
std::vector<Shares> by_line(const Job& job, const Shares& shares) {
  std::map<LineKey, Shares> grouped;
  for (const auto& [site, share] : shares)
    grouped[job.facts.line_key(job.sites[site].blamed_stack())][site] = share;
  std::vector<Shares> lines;
  lines.reserve(grouped.size());
  for (auto& [line, sites] : grouped) lines.push_back(std::move(sites));
  std::ranges::stable_sort(lines, std::greater(), sum_of);
  return lines;
}

uint32_t leading_stack(const Job& job, const Shares& line) {
  return job.sites[by_weight(line).front()].blamed_stack();
}

// Whether `caller` is one of the stack's lines. What a library does on behalf of a line, as an
// event loop does for a task, is blamed on a caller of that line.
bool is_called_from(const Job& job, uint32_t stack, LineKey caller) {
  for (; stack != 0; stack = job.trace.stacks.nodes()[stack].caller) {
    if (job.facts.line_key(stack) == caller) return true;
  }
  return false;
}

void move_blame(const Job& job, const Shares& line, Evidence& evidence) {
  evidence.blamed_stack = leading_stack(job, line);
  evidence.line = job.facts.line_key(*evidence.blamed_stack);
  const std::vector<SiteId> first = by_weight(line);
  std::erase_if(evidence.sites, [&](SiteId site) { return line.contains(site); });
  evidence.sites.insert(evidence.sites.begin(), first.begin(), first.end());
}

// When the process had the most small objects in that stretch. This may be before its end, since
// arenas outlast the objects that they were made for.
Tick tick_of_most_objects(const Ledger& ledger, Tick from, Tick to) {
  constexpr uint64_t kMoments = 32;
  std::pair<int64_t, Tick> most = {0, to};
  for (uint64_t moment = 1; moment <= kMoments && from < to; ++moment) {
    const auto tick = static_cast<Tick>(from + (to - from) * moment / kMoments);
    int64_t bytes = 0;
    for (const Cell& cell : ledger.cells) {
      if (cell.pool() == Pool::python) bytes += floor_at(cell.uncounted, tick).bytes;
    }
    most = std::max(most, {bytes, tick});
  }
  return most.second;
}

// The lines whose samples of Python's small objects rose in that stretch, each with the rise of its
// sites. The largest comes first, and those of no weight are left out.
std::vector<Shares> lines_of_small_objects(const Job& job, int process, Tick from, Tick to) {
  // Four samples stand for at least this much.
  constexpr double kLeastRise = 256 << 10;
  to = tick_of_most_objects(*job.ledger_of(process), from, to);
  Shares rises;
  std::map<LineKey, Turnover> turnovers;
  for (const Cell& cell : job.ledger_of(process)->cells) {
    if (cell.pool() != Pool::python || job.facts.is_loading_code(cell.stack)) continue;
    Turnover& turnover =
        turnovers[job.facts.line_key(job.sites[*job.site_at(process, cell.ref)].blamed_stack())];
    turnover.acquired += cell.acquired;
    turnover.kept += static_cast<double>(floor_at(cell.uncounted, to).count);
    const Amount rise = floor_at(cell.uncounted, to) - floor_at(cell.uncounted, from);
    if (rise.bytes != 0) rises[*job.site_at(process, cell.ref)] += static_cast<double>(rise.bytes);
  }
  std::vector<Shares> lines = by_line(job, rises);
  // Python's free lists hand a dead tuple, float, list or dict straight to the next line that makes
  // one. So a line that drops nearly all it makes seems to keep the objects that a leaking line has
  // reused. The ratio is high because a leaking line has temporaries too, such as six for one
  // formatted string.
  const auto drops_most = [&](const Shares& line) {
    const Turnover& turnover = turnovers[job.facts.line_key(leading_stack(job, line))];
    return turnover.kept < turnover.acquired / 16;
  };
  if (std::ranges::any_of(lines, [&](const Shares& line) {
        return !drops_most(line) && sum_of(line) >= std::max(kLeastRise, sum_of(lines.front()) / 4);
      }))
    std::erase_if(lines, drops_most);
  const double least = std::max(kLeastRise, lines.empty() ? 0 : sum_of(lines.front()) / 4);
  std::erase_if(lines, [&](const Shares& line) { return sum_of(line) < least; });
  for (Shares& line : lines)
    std::erase_if(line, [](const auto& entry) { return entry.second <= 0; });
  const std::vector<Shares> all = lines;
  std::erase_if(lines, [&](const Shares& line) {
    const LineKey key = job.facts.line_key(leading_stack(job, line));
    return std::ranges::any_of(all, [&](const Shares& other) {
      // Of two lines that call each other, the heavier stays.
      return other != line && is_called_from(job, leading_stack(job, other), key) &&
             (sum_of(other) > sum_of(line) ||
              !is_called_from(job, leading_stack(job, line),
                              job.facts.line_key(leading_stack(job, other))));
    });
  });
  return lines;
}

std::vector<Evidence> attribute_to_objects(const Job& job, const Evidence& arenas) {
  std::vector<Shares> lines =
      lines_of_small_objects(job, *arenas.processes.begin(), arenas.from, arenas.to);
  const double whole = std::transform_reduce(lines.begin(), lines.end(), 0.0, std::plus(), sum_of);
  if (whole < static_cast<double>(arenas.amount.bytes) / 8) return {};
  std::vector<Evidence> found;
  for (const Shares& line : lines) {
    const double share = sum_of(line) / whole;
    Evidence& evidence = found.emplace_back(arenas);
    evidence.kind = arenas.library.empty() ? Kind::heap : arenas.kind;
    evidence.approximate = false;
    evidence.amount = {0, std::llround(static_cast<double>(arenas.amount.bytes) * share)};
    evidence.count_per_second = 0;
    evidence.bytes_per_second *= share;
    evidence.resident_per_second *= share;
    evidence.is_in_arenas = true;
    evidence.shares = line;
    evidence.sites.clear();
    move_blame(job, line, evidence);
  }
  return found;
}

// If one line made most of a pool's new mappings, that line is most likely filling the pool.
void attribute_to_mappers(const Job& job, Evidence& evidence) {
  constexpr int64_t kFewestPieces = 3;
  Shares pieces;
  const int process = *evidence.processes.begin();
  for (const Cell& cell : job.ledger_of(process)->cells) {
    const SiteId site = *job.site_at(process, cell.ref);
    if (evidence.shares.contains(site))
      pieces[site] += static_cast<double>(floor_at(cell.floor, evidence.to).count -
                                          floor_at(cell.floor, evidence.from).count);
  }
  const Shares line = by_line(job, pieces).front();
  if (sum_of(line) < std::max<double>(kFewestPieces, sum_of(pieces) / 2) ||
      !job.facts.blame(leading_stack(job, line)))
    return;
  evidence.approximate = true;
  move_blame(job, line, evidence);
}

}  // namespace

std::vector<Evidence> attribute(const Job& job, Evidence evidence) {
  if (evidence.reason != Reason::growing || evidence.shares.empty()) return {evidence};
  if (evidence.line == kArenas || part_of({.path = evidence.library}) == Part::python) {
    if (auto found = attribute_to_objects(job, evidence); !found.empty()) return found;
  }
  if (!evidence.library.empty()) {
    attribute_to_mappers(job, evidence);
  } else if (evidence.line == kArenas || job.sites[evidence.sites.front()].during != 0) {
    const std::vector<Shares> lines = by_line(job, evidence.shares);
    const auto caller = std::ranges::find_if(lines, [&](const Shares& line) {
      return job.facts.sign_in(leading_stack(job, line), {Sign::calls_back}) == Sign::none;
    });
    move_blame(job, caller != lines.end() ? *caller : lines.front(), evidence);
  }
  return {evidence};
}

}  // namespace leakline
