// CPython's three formats of line table. Pure functions that never read past the table.
#pragma once

#include <cstdint>
#include <span>

namespace leakline::python {

using LineTable = std::span<const uint8_t>;

// 3.8 and 3.9: pairs of a bytecode delta and a line delta. The line delta applies after the bytes.
constexpr int line_in_lnotab(LineTable table, int line, int64_t byte) {
  for (size_t at = 0; at + 1 < table.size() && (byte -= table[at]) >= 0; at += 2) {
    line += static_cast<int8_t>(table[at + 1]);
  }
  return line;
}

// 3.10: the same pairs, but the line delta applies first.
constexpr int line_in_linetable(LineTable table, int line, int64_t byte) {
  constexpr int8_t kNoLine = -128;
  for (size_t at = 0; at + 1 < table.size() && byte >= 0; at += 2) {
    const auto step = static_cast<int8_t>(table[at + 1]);
    if (step != kNoLine) line += step;
    byte -= table[at];
  }
  return line;
}

// The signed varint at `at`.
constexpr int step_in_locations(LineTable table, size_t at) {
  uint32_t step = 0;
  for (size_t shift = 0; at < table.size() && shift < 24; ++at, shift += 6) {
    step |= static_cast<uint32_t>(table[at] & 63) << shift;
    if ((table[at] & 64) == 0) break;
  }
  return (step & 1) != 0 ? -static_cast<int>(step >> 1) : static_cast<int>(step >> 1);
}

// Where an entry starts, and what the ones before it add up to.
struct LocationsCursor {
  size_t at = 0;
  int64_t instruction = 0;
  int lines = 0;
};

// Resumes at `cursor` unless that is too far on, and leaves it at the instruction's entry.
constexpr int resume_in_locations(LineTable table, int line, int64_t instruction,
                                  LocationsCursor& cursor) {
  if (cursor.instruction > instruction) cursor = {};
  for (; cursor.at < table.size(); ++cursor.at) {
    const uint8_t head = table[cursor.at];
    if ((head & 0x80) == 0) continue;
    const int form = (head >> 3) & 15;
    int step = form >= 10 && form <= 12 ? form - 10 : 0;
    if (form == 13 || form == 14) step = step_in_locations(table, cursor.at + 1);
    const int64_t next = cursor.instruction + (head & 7) + 1;
    if (next > instruction) return line + cursor.lines + step;
    cursor.instruction = next;
    cursor.lines += step;
  }
  return line + cursor.lines;
}

// From 3.11: entries that start with a byte whose top bit is set, and count in instructions.
constexpr int line_in_locations(LineTable table, int line, int64_t instruction) {
  LocationsCursor cursor;
  return resume_in_locations(table, line, instruction, cursor);
}

}  // namespace leakline::python
