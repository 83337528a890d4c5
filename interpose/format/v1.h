// The layouts of format 1, which are frozen. It differs from format 2 in its pulses, and its cells
// and FloorChanges are shorter. It never reuses the records of stacks, and has no type after
// `pulses`.
#pragma once

#include "interpose/format/v2.h"

namespace leakline::format::v1 {

inline constexpr size_t kKindCount = 7;
inline constexpr size_t kStepBytes = 12;

struct Pulse {
  Tick tick;
  float anonymous;
  float file;
  float shared;
  float copied_on_write;
  float allocator_free;
  std::array<float, kKindCount> counts;
  std::array<float, kKindCount> bytes;
};

struct Pulses {  // followed by the pulses
  Head head;
  uint32_t count;
  Tick spacing;
};

static_assert(sizeof(Pulse) == 80 && offsetof(Pulse, counts) == 24 && offsetof(Pulse, bytes) == 52);
static_assert(sizeof(Pulses) == 16 && offsetof(Pulses, count) == 8);

// The reader uses format 2's structs for the rest. Before one of those changes, its copy goes here.
static_assert(sizeof(Identity) == 144 && offsetof(Identity, job) == 8 &&
              offsetof(Identity, forked_from) == 16 && offsetof(Identity, boot) == 24 &&
              offsetof(Identity, pid_namespace) == 32 && offsetof(Identity, start_unix_ns) == 40 &&
              offsetof(Identity, start_monotonic_ns) == 48 && offsetof(Identity, pid) == 56 &&
              offsetof(Identity, parent_pid) == 60 && offsetof(Identity, rank) == 64 &&
              offsetof(Identity, host) == 72);
static_assert(sizeof(Header) == 320 && offsetof(Header, version) == 8 &&
              offsetof(Header, identity_check) == 12 && offsetof(Header, identity) == 16 &&
              offsetof(Header, command) == 160 && offsetof(Header, live_path) == 164 &&
              offsetof(Header, troubles) == 172 && offsetof(Header, traits) == 176 &&
              offsetof(Header, runtimes) == 180 && offsetof(Header, unknown_runtimes) == 184 &&
              offsetof(Header, exit_status) == 188 && offsetof(Header, last_event) == 192 &&
              offsetof(Header, teardown) == 196 && offsetof(Header, used) == 204 &&
              offsetof(Header, reserved) == 208 && offsetof(Header, folder) == 212 &&
              offsetof(Header, limits) == 216);
static_assert(sizeof(Limits) == 56 && offsetof(Limits, tick) == 48);
static_assert(sizeof(Head) == 8 && offsetof(Head, type) == 2 && offsetof(Head, subtype) == 3 &&
              offsetof(Head, flags) == 4 && offsetof(Head, check) == 6);
static_assert(sizeof(Text) == 16 && offsetof(Text, length) == 8);
static_assert(sizeof(Module) == 64 && offsetof(Module, file_size) == 8 &&
              offsetof(Module, modified_ns) == 16 && offsetof(Module, build_id_length) == 24 &&
              offsetof(Module, build_id) == 25);
static_assert(sizeof(Function) == 8);
static_assert(sizeof(Nodes) == 16 && offsetof(Nodes, count) == 8);
static_assert(sizeof(Node) == 16 && offsetof(Node, source) == 4 && offsetof(Node, place) == 8);
static_assert(offsetof(Cell, at_peak) == 64 && offsetof(Cell, stack) == 8 &&
              offsetof(Cell, interval_log2) == 15 && offsetof(Cell, local) == 16 &&
              offsetof(Cell, shared) == 32 && offsetof(Cell, floor_count) == 48 &&
              offsetof(Cell, floor_bytes) == 52 && offsetof(Cell, interval_end) == 56 &&
              offsetof(Cell, history) == 60);
static_assert(sizeof(History) == 16 && offsetof(History, count) == 8);
static_assert(offsetof(FloorChange, acquired) == kStepBytes && offsetof(FloorChange, count) == 4 &&
              offsetof(FloorChange, bytes) == 8);
static_assert(sizeof(Note) == 64 && offsetof(Note, cell) == 8 && offsetof(Note, cause) == 12 &&
              offsetof(Note, lost_bytes) == 16 && offsetof(Note, lost_count) == 24 &&
              offsetof(Note, collections) == 28 && offsetof(Note, collected_bytes) == 32 &&
              offsetof(Note, released_bytes) == 40 && offsetof(Note, largest_pile) == 48);
static_assert(sizeof(Resource) == 64 && offsetof(Resource, cell) == 12 &&
              offsetof(Resource, number) == 16 && offsetof(Resource, bytes) == 24 &&
              offsetof(Resource, device) == 32 && offsetof(Resource, inode) == 40 &&
              offsetof(Resource, creator_process) == 48 && offsetof(Resource, creator_cell) == 56 &&
              offsetof(Resource, tick) == 60);
static_assert(sizeof(SnapshotHeader) == 40 && offsetof(SnapshotHeader, flags) == 12 &&
              offsetof(SnapshotHeader, process) == 16 &&
              offsetof(SnapshotHeader, elapsed_ns) == 24 && offsetof(SnapshotHeader, traits) == 32);
static_assert(sizeof(Count) == 32 && offsetof(Count, cell) == 8 && offsetof(Count, amount) == 16);

}  // namespace leakline::format::v1
