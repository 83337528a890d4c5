#include "report/analyze/gate/budget.h"

#include "report/base/units.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"

namespace leakline {
Budget Budget::parse(When when, const std::string& text) {
  const bool ever = when == When::ever;
  const std::string option = (ever ? "--peak-limit " : "--limit ") + text;
  const size_t equals = std::min(text.find('='), text.size());
  const auto* kind =
      std::ranges::find(kKinds, text.substr(0, equals), [](Kind known) { return name_of(known); });
  const bool is_memory = ever && text.substr(0, equals) == "memory";
  if ((kind == kKinds.end() && !is_memory) || equals == text.size()) {
    throw UsageError(option + ": expected KIND=N, where KIND is one of " +
                     (ever ? "memory, " : "") +
                     joined({kKindNames.begin(), kKindNames.end()}, ", "));
  }
  const std::string value = text.substr(equals + 1);
  const auto most = parse_size(value);
  const bool has_unit = value.find_first_not_of("0123456789") != std::string::npos;
  const Weight weight = is_memory ? Weight::bytes_only : row_of(*kind).weight;
  // Whoever writes fd=1k means a thousand descriptors, and not a kibibyte of deleted files.
  const bool may_have_unit =
      weight == Weight::count_first ? value.ends_with('B') : weight != Weight::count_only;
  if (!most || (has_unit && !may_have_unit)) {
    constexpr std::array kExpected = {
        "a size such as 2G", "a count, or a size such as 2G",
        "a count such as 1000, or the size of deleted files, such as 2GiB", "a count such as 1000"};
    throw UsageError(option + ": expected " + kExpected[static_cast<size_t>(weight)]);
  }
  return {when, is_memory ? std::nullopt : std::optional(*kind),
          has_unit || weight == Weight::bytes_only, *most};
}

void Budget::check(const Assessment& job, GateResult& gate) const {
  const Report& report = job.report;
  const bool ever = when == When::ever;
  const auto half = in_bytes ? &Amount::bytes : &Amount::count;
  if (!kind && !report.memory.is_known)
    gate.cannot_judge.emplace_back("the job ended before its memory was measured");
  const int64_t value = !kind  ? report.memory.peak
                        : ever ? report.most[index_of(*kind)].*half
                               : job.standing.at_the_end[index_of(*kind)].*half;
  if (value <= most) return;
  const auto format = in_bytes ? format_bytes : format_count;
  gate.over_budget.push_back(std::string(kind ? name_of(*kind) : "memory") + ": " + format(value) +
                             (ever ? " at the peak" : " outstanding") + ", over the limit of " +
                             format(most));
}

}  // namespace leakline
