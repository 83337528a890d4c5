// Samples of the JVM's objects, from JVMTI's allocation events. Each is a weak reference, which the
// collector clears when the object has died.
#pragma once

#include "interpose/heaps/survivors.h"
#include "interpose/runtimes/jvm/interface.h"

namespace leakline::jvm {

void start_sampling(Interface<Invocation> vm, Interface<Native> env, int64_t capacity);

// Calls visit(sample, weak reference) for each sample that is counted.
void for_each_sample(Callback<const heaps::ObjectSample&, Handle> visit);

// A walk holds dead objects too, and so makes them outlive a collection that overlaps it. Call this
// at its start and at its end.
void distrust_next_full_collection();

}  // namespace leakline::jvm
