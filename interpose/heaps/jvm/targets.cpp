#include "interpose/heaps/jvm/targets.h"

#include <sys/mman.h>

#include "interpose/heaps/jvm/samples.h"

namespace leakline::jvm {

void Targets::start(Interface<Native> env, bool are_counted) {
  env_ = env;
  for_each_sample([&](const heaps::ObjectSample& sample, Handle weak) {
    if ((sample.state == heaps::ObjectSample::State::counted) != are_counted) return;
    if (auto* object = env.call<Handle>(Native::new_weak_global_ref, weak))
      targets_[count_++] = {object, sample.address, 0};
  });
  follow_moves();
}

void Targets::finish() {
  for (const Target& target : std::span(targets_).first(count_))
    env_.call<void>(Native::delete_weak_global_ref, target.object);
}

bool Targets::follow_moves() {
  constexpr int64_t kNsBetweenReadings = 10'000'000;
  const int64_t now = sys::now_ns();
  if (now < read_at_ns_ + kNsBetweenReadings) return true;
  read_at_ns_ = now;
  by_address_.fill(0);
  size_t moved = 0;
  for (size_t index = 0; index < count_; ++index) {
    Target& target = targets_[index];
    const Local object(env_, env_.call<Handle>(Native::new_local_ref, target.object));
    if (object == nullptr) continue;
    const uintptr_t address = present_address(object);
    moved += target.address != 0 && target.address != address ? 1 : 0;
    target.address = address;
    size_t slot = hash_of(address) % by_address_.size();
    while (by_address_[slot] != 0) slot = (slot + 1) % by_address_.size();
    by_address_[slot] = index + 1;
  }
  return moved <= count_ / 2;
}

uint64_t Targets::take(Handle object) {
  const uintptr_t address = present_address(object);
  for (size_t slot = hash_of(address) % by_address_.size(); by_address_[slot] != 0;
       slot = (slot + 1) % by_address_.size()) {
    Target& target = targets_[by_address_[slot] - 1];
    if (target.address == address && env_.call<bool>(Native::is_same_object, target.object, object))
      return std::exchange(target.sample, 0);
  }
  return 0;
}

// The bits stand for 2 GiB. Each further stretch of that size starts at some other bit.
bool SeenObjects::add(Handle object) {
  const uintptr_t address = present_address(object);
  const uint64_t bit = address / 8 + hash_of(address >> 31);
  uint64_t& word = bits_[bit / 64 % bits_.size()];
  const uint64_t mask = uint64_t{1} << bit % 64;
  return (std::exchange(word, word | mask) & mask) == 0;
}

void SeenObjects::clear() { sys::call(SYS_madvise, bits_.data(), sizeof bits_, MADV_DONTNEED); }

}  // namespace leakline::jvm
