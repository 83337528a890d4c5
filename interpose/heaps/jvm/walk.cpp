#include "interpose/heaps/jvm/walk.h"

#include "interpose/kinds/heap/blocks.h"
#include "interpose/kinds/mmap/mappings.h"
#include "interpose/runtimes/jvm/jvm.h"

namespace leakline::jvm {
namespace {

using Step = format::JavaPaths::Step;

constexpr int64_t kWalkCpuNs = 2'000'000'000;
constexpr int32_t kLongArrayItems = 1024;
constexpr int32_t kItemsInFirstRound = 64;
constexpr int32_t kItemsAtATime = 128;
// With this many finds in one round, an array's share of the samples is known well enough.
constexpr uint32_t kEnoughFinds = 256;

bool is_recorded(uint64_t number) {
  constexpr uint64_t kLowest = 1 << 20;
  if (number < kLowest || number >> arch::kAddressBits != 0 || number % 8 != 0) return false;
  return blocks::contains(number) ||
         (number % arch::kPage == 0 && mappings::extent_at(number).end != 0);
}

}  // namespace

void Walk::start(Interface<Tool> tool, Interface<Native> env, Goal goal, format::JavaPaths& paths) {
  env_ = env;
  goal_ = goal;
  paths_ = &paths;
  paths.step_count = 1;
  paths.find_count = paths.name_bytes = 0;
  paths.is_cut_short = false;
  array_count_ = 1;
  cpu_deadline_ns_ = sys::now_ns(CLOCK_THREAD_CPUTIME_ID) + kWalkCpuNs;
  classes_.start(tool, env, paths);
  targets_.start(env, !goal.seeks_uncounted);
}

bool Walk::goes_on() {
  if (++work_ % 1024 != 0) return cpu_deadline_ns_ != 0;
  if (!targets_.follow_moves()) paths_->is_cut_short = true;
  if (!is_alive() || sys::now_ns(CLOCK_THREAD_CPUTIME_ID) > cpu_deadline_ns_) {
    paths_->is_cut_short = true;
    cpu_deadline_ns_ = 0;
  }
  return cpu_deadline_ns_ != 0;
}

// A step is kept while a visit, a child or a find uses it. The caller is its first user.
uint32_t Walk::add_step(Step step) {
  uint32_t index = free_step_;
  if (index != 0) {
    free_step_ = paths_->steps[index].parent;
  } else if (paths_->step_count < paths_->steps.size()) {
    index = paths_->step_count++;
  } else {
    paths_->is_cut_short = true;
    return 0;
  }
  step.users = 1;
  ++paths_->steps[step.parent].users;
  paths_->steps[index] = step;
  return index;
}

void Walk::release(uint32_t step) {
  while (step != 0 && --paths_->steps[step].users == 0)
    step = std::exchange(paths_->steps[step].parent, std::exchange(free_step_, step));
}

uint32_t Walk::add_root(Way way, std::string_view label) {
  return add_step({.label = add_name(*paths_, label), .length = -1, .way = way});
}

void Walk::add_variable(uint32_t root, std::string_view name, Handle object) {
  // Many classes have more static fields than the queue has room for.
  if (tail_ - head_ > queue_.size() / 2) drain();
  if (object != nullptr) reach(object, {.step = root}, Way::variable, add_name(*paths_, name));
}

void Walk::add_number(uint32_t root, std::string_view name, uint64_t number) {
  if (!goal_.seeks_native || !is_recorded(number)) return;
  const uint32_t step = add_step(
      {.parent = root, .label = add_name(*paths_, name), .length = -1, .way = Way::variable});
  add_find(number, step, {});
  release(step);
}

void Walk::add_thread_local(Handle variable, Handle value) {
  if (variable != nullptr && value != nullptr && thread_local_count_ < thread_locals_.size()) {
    thread_locals_[thread_local_count_++] = {variable, value};
    return;
  }
  env_.call<void>(Native::delete_local_ref, variable);
  env_.call<void>(Native::delete_local_ref, value);
}

void Walk::add_find(uint64_t address, uint32_t step, Round round, bool is_storage) {
  if (step == 0 || paths_->find_count == paths_->finds.size()) {
    paths_->is_cut_short = true;
    return;
  }
  ++paths_->steps[step].users;
  rounds_of_finds_[paths_->find_count] = round;
  paths_->finds[paths_->find_count++] = {address, step, 1, is_storage, seeks_garbage_};
  for (; round.array != 0; round = arrays_[round.array].visit.round) ++arrays_[round.array].finds;
}

void Walk::check_number(uint64_t number, const Visit& from) {
  if (is_recorded(number)) add_find(number, from.step, from.round);
}

// Takes over the local reference. A collection's nodes and arrays get no step of their own, and nor
// do the later links of a chain of one class.
void Walk::reach(Handle object, const Visit& from, Way way, Name label) {
  if (object == nullptr) return;
  Local held(env_, object);
  if (!seen_.add(object)) return;
  const ClassInfo* type = classes_.of_object(object);
  if (type == nullptr) paths_->is_cut_short = true;
  if (type == nullptr || (type->has(ClassInfo::kFinalization) && !seeks_garbage_)) return;
  const bool is_array = type->has(ClassInfo::kObjectArray);
  const bool is_leaf = !is_array && type->fields.empty() &&
                       !(type->has(ClassInfo::kLongArray) && goal_.seeks_native);
  const uint64_t sample = targets_.take(object);
  if (is_leaf && sample == 0) return;

  const bool is_part = from.collection != 0 &&
                       (type->has(ClassInfo::kCollectionPart) ||
                        (way == Way::field && (is_array || type->has(ClassInfo::kCollection))) ||
                        (is_array && (from.collection & ClassInfo::kNestsArrays) != 0));
  Visit visit = {.type = type, .step = from.step, .round = from.round, .stride = 1};
  visit.collection = is_part                             ? from.collection
                     : type->has(ClassInfo::kCollection) ? type->traits
                                                         : 0;
  if (is_array) visit.length = env_.call(Native::get_array_length, object);
  if (is_part || (way == Way::field && type == from.type)) {
    ++paths_->steps[visit.step].users;
  } else {
    const bool is_item = from.collection != 0 && way == Way::field;
    visit.step = add_step({.parent = from.step,
                           .label = is_item ? 0 : label,
                           .type = type->name,
                           .length = is_array ? visit.length : -1,
                           .way = is_item ? Way::item : way,
                           .is_collection = is_array || visit.collection != 0});
    if (visit.step == 0) return;
  }
  if (sample != 0) add_find(sample, visit.step, visit.round, is_part && is_array);
  if (is_leaf) return release(visit.step);
  visit.object = held.hand_over();
  if (visit.length <= kLongArrayItems || array_count_ == arrays_.size()) return enqueue(visit);
  arrays_[array_count_++] = {.visit = visit};
}

void Walk::enqueue(const Visit& visit) {
  if (tail_ - head_ < queue_.size()) {
    queue_[tail_++ % queue_.size()] = visit;
    return;
  }
  paths_->is_cut_short = true;
  env_.call<void>(Native::delete_local_ref, visit.object);
  release(visit.step);
}

// Breadth first gives the shortest paths. While the queue is crowded the walk goes depth first,
// which empties it.
void Walk::drain() {
  while (head_ != tail_ && goes_on()) {
    const Visit visit =
        queue_[(tail_ - head_ > queue_.size() / 2 ? --tail_ : head_++) % queue_.size()];
    if (visit.type->has(ClassInfo::kObjectArray)) {
      read_items(visit);
      continue;
    }
    visit.type->has(ClassInfo::kLongArray) ? read_numbers(visit) : read_fields(visit);
    env_.call<void>(Native::delete_local_ref, visit.object);
    release(visit.step);
  }
}

void Walk::read_fields(const Visit& visit) {
  int64_t length = -1;
  bool is_length_partial = false;
  for (const Field& field : visit.type->fields) {
    const auto object = [&] {
      return env_.call<Handle>(Native::get_object_field, visit.object, field.id);
    };
    const auto as_int = [&] { return env_.call(Native::get_int_field, visit.object, field.id); };
    const auto as_long = [&] {
      return env_.call<int64_t>(Native::get_long_field, visit.object, field.id);
    };
    switch (field.form) {
      case Field::Form::reference:
        reach(object(), visit, Way::field, field.name);
        break;
      case Field::Form::item:
        reach(object(), visit, Way::item, 0);
        break;
      case Field::Form::referent:
        if (visit.type->has(ClassInfo::kFinalization)) reach(object(), visit, Way::field, 0);
        break;
      case Field::Form::number:
        if (goal_.seeks_native) check_number(as_long(), visit);
        break;
      case Field::Form::descriptor:
        if (const int32_t descriptor = goal_.seeks_native ? as_int() : -1; descriptor >= 0)
          add_find(format::address_of_descriptor(descriptor), visit.step, visit.round);
        break;
      case Field::Form::int_length:
        length = as_int();
        break;
      case Field::Form::long_length:
        length = as_long();
        break;
      case Field::Form::length_is_partial:
        is_length_partial = Local(env_, object()) != nullptr;
        break;
    }
  }
  Step& step = paths_->steps[visit.step];
  if (step.length < 0 && !is_length_partial)
    step.length = static_cast<int32_t>(std::min<int64_t>(length, INT32_MAX));
  if (!visit.type->has(ClassInfo::kThreadLocal)) return;
  for (const auto& [variable, value] : std::span(thread_locals_).first(thread_local_count_)) {
    if (env_.call<bool>(Native::is_same_object, variable, visit.object))
      reach(env_.call<Handle>(Native::new_local_ref, value), visit, Way::thread_local_value, 0);
  }
}

// What is left of the array goes back into the queue first, so that depth first takes the items
// before it.
void Walk::read_items(Visit visit) {
  const int64_t first = visit.next;
  visit.next = std::min<int64_t>(first + kItemsAtATime * visit.stride, visit.length);
  if (visit.next < visit.length) {
    Visit rest = visit;
    rest.object = env_.call<Handle>(Native::new_local_ref, visit.object);
    ++paths_->steps[visit.step].users;
    enqueue(rest);
  }
  for (int64_t index = first; index < visit.next && goes_on(); index += visit.stride)
    reach(env_.call<Handle>(Native::get_object_array_element, visit.object,
                            static_cast<int32_t>(index)),
          visit, Way::item, 0);
  env_.call<void>(Native::delete_local_ref, visit.object);
  release(visit.step);
}

void Walk::read_numbers(const Visit& visit) {
  std::array<uint64_t, 512> numbers{};
  const int64_t length = env_.call(Native::get_array_length, visit.object);
  for (int64_t first = 0; first < length && goes_on(); first += std::ssize(numbers)) {
    const int64_t count = std::min(length - first, std::ssize(numbers));
    env_.call<void>(Native::get_long_array_region, visit.object, static_cast<int32_t>(first),
                    static_cast<int32_t>(count), numbers.data());
    for (const uint64_t number : std::span(numbers).first(count)) check_number(number, visit);
  }
}

// Each round reads the items halfway between those that have been read.
void Walk::read_next_round(uint16_t index) {
  LongArray& array = arrays_[index];
  const bool is_first = array.rounds == 0;
  Visit visit = array.visit;
  visit.object = env_.call<Handle>(Native::new_local_ref, visit.object);
  visit.round = {index, static_cast<uint16_t>(array.rounds + 1)};
  visit.stride =
      is_first ? std::bit_floor<uint32_t>(visit.length / kItemsInFirstRound) : array.stride;
  visit.next = is_first ? 0 : array.stride / 2;
  ++paths_->steps[visit.step].users;
  array.finds = 0;
  enqueue(visit);
  drain();
  if (cpu_deadline_ns_ == 0) return;
  array.stride = is_first ? visit.stride : visit.next;
  ++array.rounds;
  // To show that nothing leads to a native resource takes a walk of everything.
  const bool needs_everything = goal_.with_locals && goal_.seeks_native;
  array.is_done = array.stride == 1 || (array.finds >= kEnoughFinds && !needs_everything);
}

void Walk::run() {
  drain();
  for (bool has_read = true; std::exchange(has_read, false);) {
    for (size_t index = 1; index < array_count_ && goes_on(); ++index) {
      if (arrays_[index].is_done) continue;
      read_next_round(index);
      has_read = true;
    }
  }
}

void Walk::turn_to_garbage() {
  seeks_garbage_ = true;
  seen_.clear();
}

// The finds of an array's last round stand for all the items that no round has read. Those of
// earlier rounds stand for themselves, since they include whatever all the items share.
uint32_t Walk::scale_of(Round round) const {
  uint64_t scale = 1;
  for (; round.array != 0; round = arrays_[round.array].visit.round) {
    const LongArray& array = arrays_[round.array];
    if (round.number == array.rounds)
      scale = std::min<uint64_t>(scale * (array.rounds == 1 ? array.stride : 2 * array.stride - 1),
                                 UINT32_MAX);
  }
  return scale;
}

void Walk::finish() {
  targets_.finish();
  for (size_t index = 0; index < paths_->find_count; ++index)
    paths_->finds[index].stands_for = scale_of(rounds_of_finds_[index]);
  paths_->widest_stride = 1;
  for (const LongArray& array : std::span(arrays_).first(array_count_))
    paths_->widest_stride = std::max(paths_->widest_stride, array.stride);
}

}  // namespace leakline::jvm
