// The periodic chores that a thread of our own would do: checking the records against the kernel,
// and sampling resident memory. They run inside hooks, spaced so as to take a fixed share of the
// time. Blocks on /proc; may run in a signal handler.
#pragma once

namespace leakline {

void schedule_first_pulse();

// Catches up with whatever changed without a hook.
void refresh_records();

// For exit and snapshots, whatever it costs.
void take_pulse_now();

}  // namespace leakline
