// Samples of the JVM's objects, from JVMTI's allocation events. Each is a weak reference, which the
// collector clears when the object has died.
#pragma once

#include "interpose/heaps/survivors.h"
#include "interpose/runtimes/jvm/interface.h"

namespace leakline::jvm {

void start_sampling(Interface<Invocation> vm, Interface<Native> env, int64_t capacity);

// Calls visit(sample, weak reference) for each sample.
void for_each_sample(Callback<const heaps::ObjectSample&, Handle> visit);

// Whether many samples are uncounted, and no collection has tested any for that long.
bool are_samples_overdue(int64_t wait_ns);
// Takes a walk's finds in the place of that test. It reorders them.
void count_reached_samples(std::span<format::JavaPaths::Find> finds, format::Tick walked_at);

// A walk touches dead samples too, and so makes them outlive a collection that overlaps it. Call
// this at its start and at its end.
void distrust_next_full_collection();

// For a walk that could not tell whether the samples that it did not reach are alive.
void note_that_samples_stay_untested();

}  // namespace leakline::jvm
