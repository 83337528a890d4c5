#include "report/trace/pulses.h"

#include "interpose/format/v1.h"
#include "report/trace/records.h"

namespace leakline {
namespace {

template <class Stored>
Pulse without_kinds(const Stored& stored) {
  return {stored.tick,
          plausible(stored.anonymous),
          plausible(stored.file),
          plausible(stored.shared),
          plausible(stored.copied_on_write),
          plausible(stored.allocator_free)};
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
  Pulse pulse = without_kinds(read_as<format::Pulse>(stored.substr(0, layout.held_offset)));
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
    if (pulses.empty() || pulse.tick > pulses.back().tick) pulses.push_back(pulse);
  }
  return pulses;
}

}  // namespace leakline
