#include "interpose/ledger/peaks.h"

#include "interpose/ledger/cells.h"

namespace leakline::ledger {
namespace {

LEAKLINE_PER_PROCESS int64_t recent_heap_peak = 0;

format::Peaks& peaks() { return at<format::Peaks>(header().peaks); }

bool raise(int64_t& most, int64_t value) {
  for (int64_t seen = atomically(most).load(kRelaxed); seen < value;) {
    if (atomically(most).compare_exchange_weak(seen, value, kRelaxed)) return true;
  }
  return false;
}

}  // namespace

void make_peaks() {
  static_assert(sizeof(format::Peaks) + sizeof(format::Watch) + sizeof(format::GuideRecord) < 4096,
                "a new ledger has room");
  commit(header().peaks = claim(sizeof(format::Peaks)), format::Type::peaks);
  commit(header().watch = claim(sizeof(format::Watch)), format::Type::watch);
  commit(header().guide = claim(sizeof(format::GuideRecord)), format::Type::guide);
  guide().version = format::kGuideVersion;
}

void raise_peak(Kind kind, Amount total, Tick now) {
  if (kind == Kind::heap) raise(recent_heap_peak, total.bytes);
  Amount& most = peaks().most[index_of(kind)];
  const bool in_count = raise(most.count, total.count);
  const bool in_bytes = raise(most.bytes, total.bytes);
  if (weighed_in_bytes(kind) ? in_bytes : in_count)
    atomically(peaks().most_tick[index_of(kind)]).store(now, kRelaxed);
}

int64_t take_recent_heap_peak() { return atomically(recent_heap_peak).exchange(0, kRelaxed); }

void save_state_as_peak(Tick now) {
  for_each_record([](Ref ref, format::Head head) {
    if (head.type != format::Type::cell) return;
    Cell& cell = at<Cell>(ref);
    // Most cells are empty, and their pages can stay clean.
    if (const Amount amount = amount_of(cell); cell.at_peak != amount) cell.at_peak = amount;
  });
  peaks().state_tick = std::max(now, 1U);
}

void save_state_at_teardown() {
  for_each_record([](Ref ref, format::Head head) {
    if (head.type != format::Type::cell) return;
    Cell& cell = at<Cell>(ref);
    if (const Amount amount = amount_of(cell); cell.at_teardown != amount)
      cell.at_teardown = amount;
  });
}

void save_state_at_refusal(Kind kind) {
  for_each_record([&](Ref ref, format::Head head) {
    if (head.type != format::Type::cell || head.subtype != index_of(kind)) return;
    Cell& cell = at<Cell>(ref);
    cell.at_refusal = amount_of(cell);
    if (!cell.at_refusal.empty()) atomically(cell.head.cell.in_snapshot).store(1, kRelaxed);
  });
}

void note_refusal(Limit limit, Ref cell, size_t bytes, Tick now) {
  atomically(at<Cell>(cell).head.cell.in_snapshot).store(1, kRelaxed);
  peaks().refused_tick = now;
  peaks().refused_bytes = static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX));
  peaks().refused_limit = static_cast<uint32_t>(limit);
  peaks().refused_cell = cell;
}

}  // namespace leakline::ledger
