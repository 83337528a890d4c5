// The fields of a summary file, as JSON. A field's name here is its name in every file that a
// release has written, and an enumerator is stored as its number. A field that has its default
// value is left out, so a later release can add fields.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/hosts/summary.h"
#include "report/model/limits.h"

namespace leakline::stored {

using Json = nlohmann::json;

template <class Value>
struct Fields;

template <class Value>
concept Record = requires {
  Fields<Value>::kIsRecord;
};

template <class Value>
Json put(const Value& value);
template <class Value>
void take(const Json& json, Value& value);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LEAKLINE_VISIT(field) visit(#field, &Type::field);
#define LEAKLINE_FIELDS(Name, ...)                                           \
  template <>                                                                \
  struct Fields<Name> {                                                      \
    using Type = Name;                                                       \
    static constexpr bool kIsRecord = true;                                  \
    template <class Visit>                                                   \
    static void each(Visit visit) {                                          \
      NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(LEAKLINE_VISIT, __VA_ARGS__)) \
    }                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

LEAKLINE_FIELDS(Amount, count, bytes);
LEAKLINE_FIELDS(Frame, function, file, line, language, module, offset, inlined, own, cell, source);
LEAKLINE_FIELDS(NameGroup, pattern, count);
LEAKLINE_FIELDS(Keeper, path, type, length, bound, certain, grown_at, is_growth_observed, copies,
                others);
LEAKLINE_FIELDS(Package, name, version, has_native_code);
LEAKLINE_FIELDS(Suspect, package, fault, function, type, environment);
LEAKLINE_FIELDS(Recipient, line, callee, file, package);
LEAKLINE_FIELDS(Process, id, parent, replaces, job, host, pid, rank, command, ray_titles, state,
                exit_status, signal, oom_kills, peak_bytes, started, ended, totals, inherited_fds,
                resident, is_left_out, is_tool);
LEAKLINE_FIELDS(Folded, command, exit_status, count, totals);
LEAKLINE_FIELDS(Site, id, kind, amount, grown, held, before_teardown, exact, is_import, reserved,
                pool, device, during, processes, mapped_by, names, name_groups, stack, blame);
LEAKLINE_FIELDS(Leftover, host, path, device, inode);
LEAKLINE_FIELDS(Pace, process, bytes_per_second, count_per_second, seconds_to_limit);
LEAKLINE_FIELDS(Contribution, reason, kind, blame, processes, in_bytes, amount, per_step,
                per_second);
LEAKLINE_FIELDS(Finding, reasons, kinds, sites, blame, processes, unlisted, leaking_ranks,
                contributions, bytes_per_second, count_per_second, resident_bytes_per_second,
                bytes_per_step, count_per_step, callback, calls, seconds_to_limit, limit, curve,
                curve_in_bytes, grown, paces, pinned_bytes, rising_for, evidence, lost, left_behind,
                leftovers, piled_bytes, collections, library, approximate, during, is_in_jit,
                gpu_pool, test, example, keeper, hint, when_full, cycle, is_unreferenced, suspect,
                leaked_type, made_at, recipients);
LEAKLINE_FIELDS(Explanation, process, cause, bytes, kind, count, site, blame, library, keeper,
                when_full, device, threads, ground, to_decide, unlisted);
LEAKLINE_FIELDS(Holding, site, amount);
LEAKLINE_FIELDS(Memory, is_known, start, peak, end, peak_seconds, curve, has_parts, by_lines,
                by_pools, by_allocator, by_files, by_tracer, rest, lines, pools);
LEAKLINE_FIELDS(PostMortem, process, is_the_command, limit, refused_bytes, refused_site, holders);
LEAKLINE_FIELDS(Gpu, process, device, in_use, reserved, capacity);
LEAKLINE_FIELDS(Suppressed, rule, built_in, amount);
LEAKLINE_FIELDS(KindCurve, count, bytes);
LEAKLINE_FIELDS(Report, seconds, start_unix_ns, is_live, complete, too_short, warnings, processes,
                unlisted, folded, left_out, totals, held, inherited, imports, most, memory,
                post_mortem, full_gpu, gpus, reserved, reserved_held, frames, sites, findings,
                explanations, undecided, suppressed, curves);
LEAKLINE_FIELDS(UnjudgedTest, test, why);
LEAKLINE_FIELDS(Attendance, ranks, launched, hosts, slurm_nodes);
LEAKLINE_FIELDS(Standing, at_the_end, doubts, has_run_tests, unjudged_tests, repeated_tests,
                spared_tests, attendance);
LEAKLINE_FIELDS(Assessment, report, standing);
LEAKLINE_FIELDS(Summary, host, jobs, judging, is_final, assessment);

#undef LEAKLINE_FIELDS
#undef LEAKLINE_VISIT

// How many values each enumeration has.
constexpr size_t count_of(Kind /*any*/) { return kKindCount; }
constexpr size_t count_of(Pool /*any*/) { return kPoolNames.size(); }
constexpr size_t count_of(Limit /*any*/) { return kLimitCount; }
constexpr size_t count_of(Reason /*any*/) { return kReasonNames.size(); }
constexpr size_t count_of(Cause /*any*/) { return kCauseNames.size(); }
constexpr size_t count_of(Fault /*any*/) { return kFaultNames.size(); }
constexpr size_t count_of(Hint /*any*/) { return kHints.size(); }
constexpr size_t count_of(State /*any*/) { return static_cast<size_t>(State::untraced) + 1; }
constexpr size_t count_of(Language /*any*/) { return static_cast<size_t>(Language::julia) + 1; }

template <class Value>
concept Optional = std::same_as<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept List = std::same_as<Value, std::vector<typename Value::value_type>>;
template <class Value>
concept ByKind = std::same_as<Value, std::array<typename Value::value_type, kKindCount>>;

// Curves are most of a summary, so each is one flat list of milliseconds and whole values.
inline Json put_curve(const std::vector<Point>& curve) {
  Json numbers = Json::array();
  for (const Point& point : curve) {
    numbers.push_back(std::llround(point.seconds * 1000));
    numbers.push_back(std::llround(point.value));
  }
  return numbers;
}

inline void take_curve(const Json& numbers, std::vector<Point>& curve) {
  for (size_t index = 0; index + 1 < numbers.size(); index += 2)
    curve.push_back({numbers.at(index).get<double>() / 1000, numbers.at(index + 1).get<double>()});
}

template <Record Value>
Json put_record(const Value& value) {
  Json object = Json::object();
  const Value usual{};
  Fields<Value>::each([&](const char* name, auto field) {
    if (Json json = put(value.*field); json != put(usual.*field)) object[name] = std::move(json);
  });
  return object;
}

template <Record Value>
void take_record(const Json& json, Value& value) {
  const auto& object = json.get_ref<const Json::object_t&>();
  Fields<Value>::each([&](const char* name, auto field) {
    if (const auto found = object.find(name); found != object.end())
      take(found->second, value.*field);
  });
}

template <class Value>
Json put(const Value& value) {
  if constexpr (Record<Value>) {
    return put_record(value);
  } else if constexpr (Optional<Value>) {
    return value ? put(*value) : Json();
  } else if constexpr (std::same_as<Value, std::vector<Point>>) {
    return put_curve(value);
  } else if constexpr (List<Value> || ByKind<Value>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(put(item));
    return items;
  } else if constexpr (std::same_as<Value, const GpuPool*>) {
    return value == nullptr ? Json() : Json(value - kGpuPools.data());
  } else {
    return value;
  }
}

template <class Value>
void take(const Json& json, Value& value) {
  if constexpr (Record<Value>) {
    take_record(json, value);
  } else if constexpr (Optional<Value>) {
    take(json, value.emplace());
  } else if constexpr (std::same_as<Value, std::vector<Point>>) {
    take_curve(json, value);
  } else if constexpr (List<Value>) {
    for (const Json& item : json.get_ref<const Json::array_t&>()) take(item, value.emplace_back());
  } else if constexpr (ByKind<Value>) {
    for (size_t kind = 0; kind < std::min(json.size(), kKindCount); ++kind)
      take(json.at(kind), value[kind]);
  } else if constexpr (std::same_as<Value, const GpuPool*>) {
    value = &kGpuPools.at(json.get<size_t>());
  } else if constexpr (std::is_enum_v<Value>) {
    if (json.get<size_t>() >= count_of(value))
      throw Unreadable("it names something that only a later leakline knows");
    json.get_to(value);
  } else {
    json.get_to(value);
  }
}

}  // namespace leakline::stored
