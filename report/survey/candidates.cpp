#include "report/survey/candidates.h"

#include <algorithm>

#include "report/base/units.h"
#include "report/survey/trend.h"

namespace leakline {
namespace {

// A holder that gained at fewer readings than this may have done so by chance.
constexpr int kFewestToTrust = 3;

// Over the time in which `span` was read.
Trend trend_during(const std::vector<Point>& readings, const std::vector<Point>& span) {
  const auto begin = std::ranges::lower_bound(readings, span.front().seconds, {}, &Point::seconds);
  return trend_of(
      {begin, std::ranges::upper_bound(readings, span.back().seconds, {}, &Point::seconds)});
}

double rising_for(const Trend& trend) { return trend.is_steady ? trend.seconds : 0; }

class ProcessJudge {
 public:
  ProcessJudge(const Readings& process, Thresholds thresholds, double seconds)
      : process_(process),
        kernel_(process.kernel),
        least_bytes_(static_cast<double>(thresholds.bytes)),
        least_count_(static_cast<double>(thresholds.count)),
        seconds_(process.has_ended ? kernel_.resident.back().seconds : seconds),
        resident_(trend_of(kernel_.resident)) {}

  std::vector<Candidate> judge() {
    for (const Grower& grower : process_.growers) {
      // Growth this brief is skipped, since any data structure that is being built looks like a
      // leak.
      if (trend_of(grower.amounts).seconds < kShortestLoop) continue;
      if (!grower.is_released || process_.has_ended) holders_.push_back(measure(grower));
    }
    std::ranges::sort(holders_, std::greater(), &Candidate::cost_per_second);
    drop_chance_gains();
    drop_parts_of_others();
    join_holders_of_the_same();
    decide_which_are_certain();
    share_out_the_rest();
    std::vector<Candidate> all;
    for (const Candidate& holder : holders_) {
      // Any job fills a few caches now and then, so a holder must have gained enough to matter.
      const double cost = holder.cost_per_second * trend_of(holder.increase.curve).seconds;
      if (holder.goes_on() ? cost >= kSlightShare * least_bytes_
                           : cost >= std::max(least_bytes_, kSlightShare * resident_.rise()))
        all.push_back(holder);
    }
    const bool has_shared_keeper = std::ranges::any_of(
        all, [](const Candidate& each) { return each.increase.kind == Kind::shm; });
    for (const auto& [kind, counts] : kernel_.named) {
      if (auto counted =
              kind == Kind::shm && has_shared_keeper ? std::nullopt : count(kind, counts)) {
        if (kind == Kind::shm) unexplained_ -= counted->increase.bytes_per_second;
        all.push_back(std::move(*counted));
      }
    }
    if (resident_.has_risen && unexplained_ * resident_.seconds >= least_bytes_ &&
        unexplained_ >= 2 * kSlightShare * resident_.per_second)
      all.push_back(without_keeper());
    for (Candidate& each : all) each.increase.is_steady = is_steady(each.increase);
    return all;
  }

 private:
  [[nodiscard]] bool is_steady(const Increase& increase) const {
    return 2 * increase.rising_for >= seconds_;
  }

  // Items may be things that the job had anyway, or blocks that it never touches. So a keeper is
  // never said to add more than the kernel has counted.
  [[nodiscard]] Candidate measure(const Grower& grower) const {
    constexpr double kTolerance = 1.25;
    const Trend trend = trend_of(grower.amounts);
    const Kind kind = grower.unit.kind();
    const double weighed = trend.per_second * grower.unit.bytes();
    const double by_kernel =
        std::max(trend.is_steady ? trend_during(kernel_.resident, grower.amounts).per_second
                                 : kernels_rise_at_gains_of(grower.amounts) / trend.seconds,
                 0.0);
    const double bytes =
        kind == Kind::gpu || weighed <= kTolerance * by_kernel ? weighed : by_kernel;
    const double amount = grower.amounts.back().value;
    Candidate found = {{.kind = kind,
                        .pids = {kernel_.pid},
                        .count_per_second = grower.has_items ? trend.per_second : 0,
                        .bytes_per_second = bytes,
                        .held = {grower.has_items ? std::llround(amount) : 0,
                                 grower.is_size_known && bytes == weighed
                                     ? std::llround(amount * grower.unit.bytes())
                                     : 0},
                        .rising_for = rising_for(trend),
                        .curve = grower.amounts,
                        .keeper = grower.naming.keeper,
                        .hint = grower.naming.hint ? grower.naming.hint : grower.unit.hint},
                       &process_,
                       &grower,
                       bytes};
    Increase& increase = found.increase;
    const Keeper& keeper = *increase.keeper;
    if (bytes < weighed)
      increase.notes.push_back("its new items lead to " + format_bytes(std::llround(weighed)) +
                               "/s, of which the kernel has counted only this much");
    if (keeper.bound) {
      const double to_come =
          (static_cast<double>(*keeper.bound * keeper.copies) - amount) * grower.unit.bytes();
      found.will_fit = to_come <= process_.room[static_cast<size_t>(row_of(kind).uses_up[0].limit)];
      increase.notes.push_back(
          "it will hold about " +
          format_bytes(std::llround(std::min(amount * grower.unit.bytes() + to_come, 1e18))) +
          " when full" + (found.will_fit ? "" : ", which does not fit"));
    }
    return found;
  }

  // The lists in a growing list grow too.
  void drop_parts_of_others() {
    const std::vector<Candidate> all = holders_;
    std::erase_if(holders_, [&](const Candidate& inner) {
      return std::ranges::any_of(all, [&](const Candidate& outer) {
        return outer.grower != inner.grower &&
               std::ranges::count(inner.grower->within, outer.grower->key) != 0 &&
               outer.cost_per_second >= inner.cost_per_second / 2;
      });
    });
  }

  // Holders of the same objects become one entry, since all must let go before anything is freed.
  void join_holders_of_the_same() {
    std::vector<Candidate> distinct;
    for (Candidate& holder : holders_) {
      const auto first = std::ranges::find_if(distinct, [&](const Candidate& each) {
        return holder.grower->unit.is_mostly_in(each.grower->unit);
      });
      if (first == distinct.end()) {
        distinct.push_back(std::move(holder));
      } else if (holder.goes_on() != first->goes_on() || holder.will_fit != first->will_fit) {
        if (!holder.will_fit && (holder.goes_on() || first->will_fit)) *first = std::move(holder);
      } else {
        if (holder.grower->turn < first->grower->turn &&
            2 * holder.cost_per_second > first->cost_per_second) {
          std::swap(holder, *first);
          std::swap(holder.increase.keeper->others, first->increase.keeper->others);
        }
        first->increase.keeper->others.push_back(*holder.increase.keeper);
      }
    }
    holders_ = std::move(distinct);
  }

  // One or two gains prove little, where other holders explain most of the kernel's rise.
  void drop_chance_gains() {
    const auto has_few_gains = [](const Candidate& each) {
      return trend_of(each.increase.curve).gains < kFewestToTrust;
    };
    double left = resident_.rise();
    for (const Candidate& holder : holders_)
      left -= has_few_gains(holder)
                  ? 0
                  : holder.increase.bytes_per_second * trend_of(holder.increase.curve).seconds;
    if (left < 2 * kSlightShare * resident_.rise())
      std::erase_if(holders_, [&](const Candidate& each) {
        return has_few_gains(each) && each.increase.kind != Kind::gpu;
      });
  }

  // A keeper is not certain if the keepers together explain next to nothing of the kernel's rise,
  // since the real leak may then be elsewhere.
  void decide_which_are_certain() {
    constexpr double kLeastExplained = 0.125;
    double explained = 0;
    for (const Candidate& holder : holders_)
      explained += holder.goes_on() && holder.increase.kind != Kind::gpu
                       ? holder.increase.bytes_per_second
                       : 0;
    for (Candidate& holder : holders_) {
      Increase& increase = holder.increase;
      const Trend resident = trend_during(kernel_.resident, increase.curve);
      // A holder that gained little during the survey may still have piled up much over hours.
      const bool is_large = increase.bytes_per_second * increase.rising_for >= least_bytes_ ||
                            static_cast<double>(increase.held.bytes) >= kLarge * least_bytes_;
      increase.keeper->certain =
          is_steady(increase) && holder.grower->is_confirmed && !holder.will_fit && is_large &&
          (increase.kind == Kind::gpu ||
           (resident.has_risen && explained >= kLeastExplained * resident.per_second));
      for (Keeper& other : increase.keeper->others) other.certain = increase.keeper->certain;
    }
  }

  [[nodiscard]] double resident_at(const Point& point) const {
    const auto found =
        std::ranges::lower_bound(kernel_.resident, point.seconds, {}, &Point::seconds);
    return found == kernel_.resident.end() ? kernel_.resident.back().value : found->value;
  }

  // An item is made some time before it is added, so the readings around each gain count too.
  [[nodiscard]] double kernels_rise_at_gains_of(const std::vector<Point>& amounts) const {
    constexpr size_t kReadingsBefore = 2;
    double rise = 0;
    for (size_t from = 0; from + 1 < amounts.size(); ++from) {
      const Point& earlier = amounts[std::max<size_t>(from, 1) - 1];
      const Point& later = amounts[std::min(from + 1 + kReadingsBefore, amounts.size() - 1)];
      if (later.value > earlier.value)
        rise += resident_at(amounts[from + 1]) - resident_at(amounts[from]);
    }
    return rise;
  }

  [[nodiscard]] bool rises_with_the_kernel(const std::vector<Point>& amounts) const {
    return trend_of(amounts).gains >= kFewestToTrust &&
           2 * kernels_rise_at_gains_of(amounts) >
               resident_at(amounts.back()) - resident_at(amounts.front());
  }

  // The rise that no object accounts for may be inside a library's objects, or be holes that they
  // pin. It is added to their holders' cost for ranking, but is not reported as their growth.
  void share_out_the_rest() {
    // The kernel's rise from before the largest keeper began to grow, as by loading data, is
    // ignored.
    const Trend resident = !holders_.empty() && holders_.front().goes_on()
                               ? trend_during(kernel_.resident, holders_.front().increase.curve)
                               : resident_;
    unexplained_ = std::min(resident.per_second, resident_.per_second);
    std::vector<Candidate*> suspects;
    for (Candidate& holder : holders_) {
      const Trend trend = trend_of(holder.increase.curve);
      if (holder.increase.kind != Kind::gpu)
        unexplained_ -=
            holder.increase.bytes_per_second * std::min(trend.seconds / resident.seconds, 1.0);
      if (holder.grower->unit.may_cost_more && !holder.will_fit &&
          rises_with_the_kernel(holder.increase.curve))
        suspects.push_back(&holder);
    }
    if (!resident.has_risen || suspects.empty() ||
        unexplained_ < kSlightShare * resident.per_second)
      return;
    double weights = 0;
    for (const Candidate* each : suspects) weights += each->cost_per_second;
    for (Candidate* each : suspects) {
      each->cost_per_second += unexplained_ * each->cost_per_second / std::max(weights, 1.0);
      // Its items may then be far heavier than they were weighed.
      each->increase.held.bytes = 0;
      each->increase.notes.push_back(
          "the other " + format_bytes(std::llround(unexplained_)) +
          "/s may be inside its items, or be holes that they pin in the heap");
    }
    unexplained_ = 0;
  }

  [[nodiscard]] std::optional<Candidate> count(Kind kind, const NamedCounts& counts) const {
    const Trend trend = trend_of(counts.counts);
    const Trend shared = kind == Kind::shm ? trend_of(kernel_.shared) : Trend();
    const bool has_risen = trend.has_risen && (trend.is_steady || trend.rise() >= least_count_);
    if (!has_risen && !(shared.has_risen && shared.rise() >= least_bytes_)) return std::nullopt;
    Candidate found = {{.kind = kind,
                        .pids = {kernel_.pid},
                        .count_per_second = has_risen ? trend.per_second : 0,
                        .bytes_per_second = std::max(shared.per_second, 0.0),
                        .held = {std::llround(counts.counts.back().value),
                                 kind == Kind::shm ? std::llround(kernel_.shared.back().value) : 0},
                        .rising_for = rising_for(has_risen ? trend : shared),
                        .curve = has_risen ? counts.counts : kernel_.shared,
                        .names = counts.new_names()},
                       &process_};
    // A unit stands for as many bytes as it does in the thresholds.
    found.cost_per_second = std::max(found.increase.bytes_per_second,
                                     trend.per_second * least_bytes_ / std::max(least_count_, 1.0));
    if (kind == Kind::fd) add_keeper_of_descriptors(found.increase);
    return found;
  }

  // A tensor from a worker has a descriptor that only its allocator knows of.
  void add_keeper_of_descriptors(Increase& increase) const {
    const bool are_segments =
        !increase.names.empty() && increase.names.front().pattern.starts_with("/dev/shm/");
    for (const Candidate& holder : holders_) {
      const double per_second =
          trend_of(holder.increase.curve).per_second * holder.grower->unit.of(Kind::fd);
      const bool has_segments = are_segments && holder.increase.kind == Kind::shm;
      if (per_second < kSlightShare * increase.count_per_second && !has_segments) continue;
      if (increase.keeper) {
        increase.keeper->others.push_back(*holder.increase.keeper);
        continue;
      }
      increase.keeper = holder.increase.keeper;
      increase.keeper->certain = is_steady(increase) && is_steady(holder.increase) &&
                                 holder.grower->is_confirmed && !holder.will_fit;
      if (has_segments) increase.hint = holder.increase.hint;
    }
  }

  [[nodiscard]] Candidate without_keeper() const {
    return {{.pids = {kernel_.pid},
             .bytes_per_second = unexplained_,
             .rising_for = rising_for(resident_),
             .curve = kernel_.resident,
             .notes = {process_.why_no_keeper}},
            &process_,
            nullptr,
            unexplained_};
  }

  const Readings& process_;
  const KernelCounts& kernel_;
  double least_bytes_;
  double least_count_;
  double seconds_;
  Trend resident_;
  std::vector<Candidate> holders_;
  double unexplained_ = 0;
};

}  // namespace

std::vector<Candidate> candidates_in(const Readings& process, Thresholds thresholds,
                                     double seconds) {
  return ProcessJudge(process, thresholds, seconds).judge();
}

}  // namespace leakline
