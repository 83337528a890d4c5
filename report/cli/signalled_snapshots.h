// Takes the snapshots that a signal to `run` or `check` asks for, and prints the totals of each.
#pragma once

#include "interpose/format/snapshot_rate.h"
#include "report/cli/session.h"

namespace leakline::cli {

// It works on a thread of its own, so that the limit on their rate goes by the signals' own times.
class SignalledSnapshots {
 public:
  SignalledSnapshots(Selection job, Session& session) : job_(std::move(job)), session_(session) {}

  void request();

 private:
  void take();
  void print_totals(const Selection& at);

  Selection job_;
  Session& session_;
  format::SnapshotRate rate_;
  bool warned_ = false;
  std::optional<Totals> previous_;
  std::atomic<int> waiting_ = 0;
  std::jthread worker_;
};

}  // namespace leakline::cli
