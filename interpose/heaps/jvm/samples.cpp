#include "interpose/heaps/jvm/samples.h"

#include <linux/futex.h>

#include "interpose/runtimes/jvm/jvm.h"
#include "interpose/runtimes/jvm/methods.h"

namespace leakline::jvm {
namespace {

using heaps::Fate;
using heaps::ObjectSample;

constexpr Capabilities kSampling = {0, 1U << 11};

// JVMTI does not say when a collection is complete, or which objects it covered. So we keep weak
// references to empty arrays of our own, and see when they are cleared. A new array is cleared by
// any collection, and one that we have held until it was promoted only by that of the old objects.
class CollectionProbes {
 public:
  void start(Interface<Native> env) {
    for (Handle& each : ageing_) each = make_array(env, Native::new_global_ref);
    young_ = make_array(env, Native::new_weak_global_ref);
  }

  [[nodiscard]] bool has_collected(Interface<Native> env) const { return is_cleared(env, young_); }

  // True if the old objects have been collected since the last call.
  bool renew(Interface<Native> env) {
    env.call<void>(Native::delete_weak_global_ref, young_);
    young_ = make_array(env, Native::new_weak_global_ref);
    const bool was_full = old_ != nullptr && is_cleared(env, old_);
    if (++renewals_ < ageing_.size() || (old_ != nullptr && !was_full)) return false;
    env.call<void>(Native::delete_weak_global_ref, old_);
    Handle& promoted = ageing_[promotions_++ % ageing_.size()];
    old_ = env.call<Handle>(Native::new_weak_global_ref, promoted);
    env.call<void>(Native::delete_global_ref, promoted);
    promoted = make_array(env, Native::new_global_ref);
    return was_full;
  }

  static bool is_cleared(Interface<Native> env, Handle weak) {
    return env.call<bool>(Native::is_same_object, weak, nullptr);
  }

 private:
  static Handle make_array(Interface<Native> env, Native make_reference) {
    const Local array(env, env.call<Handle>(Native::new_byte_array, 0));
    if (array == nullptr) env.call<void>(Native::exception_clear);
    return env.call<Handle>(make_reference, Handle{array});
  }

  // HotSpot promotes an object after at most 15 collections.
  std::array<Handle, 16> ageing_{};
  Handle young_ = nullptr;
  Handle old_ = nullptr;
  size_t renewals_ = 0;
  size_t promotions_ = 0;
};

LEAKLINE_PER_PROCESS heaps::Survivors survivors;
LEAKLINE_PER_PROCESS std::atomic<bool> has_sampler = false;
LEAKLINE_PER_PROCESS std::atomic<bool> is_distrusted = false;
LEAKLINE_PER_PROCESS std::atomic<uint64_t> serials = 0;
LEAKLINE_PER_PROCESS std::atomic<uint64_t> interval_in_force = 0;
// Only inside Survivors::exclusively().
LEAKLINE_PER_PROCESS CollectionProbes probes;
LEAKLINE_PER_PROCESS uint64_t last_serial_before_probe = 0;
LEAKLINE_PER_PROCESS int64_t next_sweep_ns = 0;
LEAKLINE_PER_PROCESS int64_t last_sweep_ns = 0;
LEAKLINE_PER_THREAD uint64_t interval_of_next = 0;

constinit Interface<Tool> sampler;

void set_interval() {
  const uint64_t wanted = std::min<uint64_t>(survivors.interval(), 1 << 30);
  if (interval_in_force.exchange(wanted, kRelaxed) != wanted)
    sampler.call(Tool::set_heap_sampling_interval, static_cast<int32_t>(wanted));
}

// A concurrent collection spares what is allocated while it runs. So it is known to have tested
// only the samples that are older than one which it has cleared, or than the probe.
void sweep_if_collected(Interface<Native> env, heaps::Survivors::Release release) {
  const int64_t started = sys::now_ns();
  if (started < next_sweep_ns || !probes.has_collected(env)) return;
  last_sweep_ns = started;
  uint64_t last_tested = format::address_of_java_object(
      std::exchange(last_serial_before_probe, serials.load(kRelaxed)));
  const bool was_full = probes.renew(env);
  const int64_t cpu_before = sys::now_ns(CLOCK_THREAD_CPUTIME_ID);
  survivors.for_each([&](ObjectSample& sample) {
    sample.mark = CollectionProbes::is_cleared(env, pointer_to(sample.handle)) ? 1 : 0;
    if (sample.mark != 0) last_tested = std::max(last_tested, sample.address);
  });
  survivors.sweep(
      [&](ObjectSample& sample, Fate& fate) {
        fate = sample.mark != 0                ? Fate::died
               : sample.address <= last_tested ? Fate::survived
                                               : Fate::untested;
      },
      release);
  if (was_full && !is_distrusted.exchange(false)) survivors.note_full_collection();
  const int64_t run_ns_per_spent_ns = ledger::has_trait(format::kExactMode) ? 30 : 400;
  next_sweep_ns =
      started + (sys::now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * run_ns_per_spent_ns;
}

// A weak reference keeps its object until the old objects are collected: any object under the
// generational ZGC, and a very large one under G1. So each cell may have only so many bytes of
// large objects sampled in a second.
class LargeObjects {
 public:
  // How many were passed over before this one, which it stands for. Nothing to pass it over too. A
  // race between threads only makes a weight inexact.
  std::optional<uint32_t> admit(Ref cell, int64_t bytes) {
    constexpr int64_t kLargeBytes = 4096;
    if (bytes < kLargeBytes) return 0;
    Account& account = accounts_[cell % accounts_.size()];
    if (account.cell != cell) account = {cell};
    const int64_t now = sys::now_ns();
    if (now < account.closed_until_ns) {
      ++account.passed_over;
      return std::nullopt;
    }
    // That is 4 MB/s, but more of very large objects, so that their line still has a curve.
    const int64_t ns_for_huge_byte = ledger::has_trait(format::kExactMode) ? 16 : 64;
    account.closed_until_ns =
        now + std::max(std::min<int64_t>(bytes * 250, 50'000'000), bytes * ns_for_huge_byte);
    return std::exchange(account.passed_over, 0);
  }

 private:
  struct Account {
    Ref cell;
    uint32_t passed_over;
    int64_t closed_until_ns;
  };
  std::array<Account, 509> accounts_{};
};
LEAKLINE_PER_PROCESS LargeObjects large_objects;

void on_allocation(void* /*tool*/, void* env_address, Handle /*thread*/, Handle object, Handle type,
                   int64_t bytes) {
  const Interface<Native> env{env_address};
  if (!has_sampler.load(kRelaxed) || !is_recording() || env.call<bool>(Native::exception_check))
    return;
  const sys::ErrnoKept errno_kept;
  // The JVM has drawn this thread's next distance just before the event.
  const uint64_t in_force = interval_in_force.load(kRelaxed);
  const uint64_t drawn_at = std::exchange(interval_of_next, in_force);
  const stack::Muted muted;
  const auto release = [&](uint64_t weak) {
    env.call<void>(Native::delete_weak_global_ref, pointer_to(weak));
  };
  Ref cell = 0;
  const ClassName name(sampler, type);
  in_event([&](const CallSite& nowhere) { cell = survivors.cell_for(name.text, nowhere); });
  const std::optional<uint32_t> passed_over = large_objects.admit(cell, bytes);
  if (auto* weak = passed_over ? env.call<Handle>(Native::new_weak_global_ref, object) : nullptr) {
    survivors.add({.address = format::address_of_java_object(serials.fetch_add(1, kRelaxed) + 1),
                   .handle = address_of(weak),
                   .bytes = static_cast<uint64_t>(bytes),
                   .cell = cell,
                   .weight = 1 + *passed_over},
                  drawn_at != 0 ? drawn_at : in_force, release);
  }
  env.call<void>(Native::exception_clear);
  survivors.charge_for_sample();
  survivors.exclusively([&] { sweep_if_collected(env, release); });
  set_interval();
}

// Only one agent at a time can have the sampler. So we stand in front of two functions in JVMTI's
// table, offer the sampler as if it were free, and give it up when a profiler asks for it.
using CapabilitiesCall = int32_t(void* tool, Capabilities* capabilities);
constinit CapabilitiesCall* real_add_capabilities = nullptr;
constinit CapabilitiesCall* real_get_potential_capabilities = nullptr;

int32_t add_capabilities(void* tool, Capabilities* wanted) {
  if (wanted != nullptr && ((*wanted)[1] & kSampling[1]) != 0 && has_sampler.exchange(false)) {
    constexpr int32_t kDefaultInterval = 512 << 10;
    sampler.call(Tool::set_heap_sampling_interval, kDefaultInterval);
    sampler.call(Tool::set_event_notification_mode, 0, kSampledObjectAlloc, nullptr);
    sampler.call(Tool::relinquish_capabilities, kSampling.data());
    ledger::add_trait(format::kLostJavaSampler);
  }
  return real_add_capabilities(tool, wanted);
}

int32_t get_potential_capabilities(void* tool, Capabilities* offered) {
  const int32_t error = real_get_potential_capabilities(tool, offered);
  if (error == 0 && has_sampler.load(kRelaxed)) (*offered)[1] |= kSampling[1];
  return error;
}

// False if the table is read-only. The futex operation adds 0 to the entry in order to find out.
bool stand_in(Tool function, CapabilitiesCall* hook, CapabilitiesCall*& real) {
  auto* entry =
      pointer_to<CapabilitiesCall*>(peek(address_of(sampler.self))) + static_cast<size_t>(function);
  int unused = 0;
  if (sys::call(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, entry,
                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0)
    return false;
  real = *entry;
  atomically(*entry).store(hook, kRelease);
  return true;
}

int64_t uncounted_bytes() {
  int64_t bytes = 0;
  survivors.for_each([&](const ObjectSample& sample) {
    bytes += sample.state == ObjectSample::State::uncounted ? sample.amount().bytes : 0;
  });
  return bytes;
}

void with_samples(Callback<> task) {
  while (survivors.has_started() && !survivors.exclusively(task)) sys::pause_briefly();
}

}  // namespace

void start_sampling(Interface<Invocation> vm, Interface<Native> env, int64_t capacity) {
  if (vm.call(Invocation::get_env, &sampler.self, kToolVersion) != 0 ||
      !stand_in(Tool::add_capabilities, add_capabilities, real_add_capabilities) ||
      !stand_in(Tool::get_potential_capabilities, get_potential_capabilities,
                real_get_potential_capabilities) ||
      !survivors.start(Pool::jvm, capacity) ||
      sampler.call(Tool::add_capabilities, kSampling.data()) != 0)
    return ledger::add_trait(format::kLostJavaSampler);
  probes.start(env);
  last_sweep_ns = sys::now_ns();
  set_interval();
  has_sampler.store(true, kRelaxed);
  std::array<void*, kSampledObjectAlloc - kFirstEvent + 1> callbacks{};
  callbacks.back() = reinterpret_cast<void*>(on_allocation);
  sampler.call(Tool::set_event_callbacks, callbacks.data(), int32_t{sizeof callbacks});
  sampler.call(Tool::set_event_notification_mode, 1, kSampledObjectAlloc, nullptr);
}

void for_each_sample(Callback<const ObjectSample&, Handle> visit) {
  with_samples([&] {
    survivors.for_each(
        [&](const ObjectSample& sample) { visit(sample, pointer_to(sample.handle)); });
  });
}

bool are_samples_overdue(int64_t wait_ns) {
  constexpr int64_t kLeastBytes = 8 << 20;
  int64_t bytes = 0;
  with_samples([&] {
    if (sys::now_ns() - last_sweep_ns >= wait_ns) bytes = uncounted_bytes();
  });
  return bytes >= kLeastBytes;
}

void count_reached_samples(std::span<format::JavaPaths::Find> finds, format::Tick walked_at) {
  using Find = format::JavaPaths::Find;
  std::ranges::sort(finds, {}, &Find::address);
  with_samples([&] {
    survivors.count_reached(walked_at, [&](const ObjectSample& sample, uint32_t& stands_for) {
      const auto find = std::ranges::lower_bound(finds, sample.address, {}, &Find::address);
      if (find != finds.end() && find->address == sample.address) stands_for = find->stands_for;
    });
  });
}

void note_that_samples_stay_untested() {
  with_samples([] { survivors.note_untested(uncounted_bytes()); });
}

void distrust_next_full_collection() { is_distrusted.store(true, kRelaxed); }

}  // namespace leakline::jvm
