#include "report/trace/pulses.h"

#include "interpose/format/v1.h"
#include "report/trace/records.h"

namespace leakline {
namespace {

template <class Stored>
Pulse without_kinds(const Stored& stored) {
  Pulse pulse;
  pulse.tick = stored.tick;
  pulse.anonymous = plausible(stored.anonymous);
  pulse.file = plausible(stored.file);
  pulse.shared = plausible(stored.shared);
  pulse.copied_on_write = plausible(stored.copied_on_write);
  pulse.allocator_free = plausible(stored.allocator_free);
  return pulse;
}

Pulse read_v1(std::string_view record, size_t index) {
  const auto stored = read_as<format::v1::Pulse>(
      record, sizeof(format::v1::Pulses) + index * sizeof(format::v1::Pulse));
  Pulse pulse = without_kinds(stored);
  for (size_t kind = 0; kind < format::v1::kKindCount; ++kind) {
    pulse.counts[kind] = plausible(stored.counts[kind]);
    pulse.bytes[kind] = plausible(stored.bytes[kind]);
  }
  return pulse;
}

// The writer may have had more or fewer fields and kinds than we do.
Pulse read_v2(std::string_view record, size_t index) {
  const auto layout = read_as<format::Pulses>(record);
  const std::string_view stored = record.substr(
      std::min(sizeof layout + index * layout.pulse_bytes, record.size()), layout.pulse_bytes);
  const auto fields = read_as<format::Pulse>(stored.substr(0, layout.held_offset));
  Pulse pulse = without_kinds(fields);
  pulse.inherited = plausible(fields.inherited);
  pulse.highest = plausible(fields.highest);
  pulse.most_heap = plausible(fields.most_heap);
  pulse.own_anonymous = plausible(fields.own_anonymous);
  pulse.cpu_seconds = plausible(fields.cpu_seconds);
  pulse.waits = plausible(fields.waits);
  pulse.own_ledger = plausible(fields.own_ledger);
  for (size_t kind = 0; kind < kKindCount; ++kind) {
    using Held = format::Pulse::Held;
    const auto held = read_as<Held>(stored, layout.held_offset + kind * sizeof(Held));
    pulse.counts[kind] = plausible(held.count);
    pulse.bytes[kind] = plausible(held.bytes);
  }
  return pulse;
}

}  // namespace

std::optional<std::vector<Pulse>> parse_pulses(std::string_view record, uint32_t version) {
  const uint32_t count = read_as<format::v1::Pulses>(record).count;
  if (count > format::kMaxPulses) return std::nullopt;
  std::vector<Pulse> pulses;
  for (size_t index = 0; index < count; ++index) {
    const Pulse pulse = version == 1 ? read_v1(record, index) : read_v2(record, index);
    // The pulse at exit may share its tick with one from before a release, which then stands for
    // both. But only the later one has measured the copied pages anew.
    if (!pulses.empty() && pulse.tick == pulses.back().tick) {
      pulses.back().copied_on_write = pulse.copied_on_write;
      pulses.back().inherited = pulse.inherited;
    }
    if (pulses.empty() || pulse.tick > pulses.back().tick) pulses.push_back(pulse);
  }
  return pulses;
}

void parse_watch(std::string_view record, Ledger& ledger) {
  const auto watch = read_as<format::Watch>(record);
  ledger.death = {std::clamp(watch.killing_signal, 0, 127), watch.oom_kills,
                  plausible(watch.highest)};
  for (size_t index = 0; index < std::min(watch.count, format::kMaxPulses); ++index) {
    const format::Reading& stored = watch.readings[index];
    if (stored.tick > INT32_MAX ||
        (!ledger.readings.empty() && stored.tick <= ledger.readings.back().tick))
      continue;
    ledger.readings.push_back({stored.tick, plausible(stored.anonymous), plausible(stored.file),
                               plausible(stored.shared), plausible(stored.highest),
                               stored.discount >= 0 ? plausible(stored.discount) : -1});
  }
}

void parse_peaks(std::string_view record, Ledger& ledger) {
  const auto peaks = read_as<format::Peaks>(record);
  ledger.peak_tick = peaks.state_tick;
  for (size_t kind = 0; kind < kKindCount; ++kind) {
    ledger.most[kind] = {plausible(peaks.most[kind].count), plausible(peaks.most[kind].bytes)};
    ledger.most_tick[kind] = peaks.most_tick[kind];
  }
  if (peaks.refused_cell != 0 && peaks.refused_limit < kLimitCount) {
    ledger.refusal = {peaks.refused_tick, static_cast<Limit>(peaks.refused_limit),
                      peaks.refused_cell, std::max<int64_t>(peaks.refused_bytes, 0)};
  }
}

}  // namespace leakline
