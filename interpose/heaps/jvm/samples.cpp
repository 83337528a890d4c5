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
LEAKLINE_PER_PROCESS uint64_t last_serial_before_collection = 0;
LEAKLINE_PER_PROCESS int64_t next_sweep_ns = 0;
LEAKLINE_PER_THREAD uint64_t interval_of_next = 0;

constinit Interface<Tool> sampler;

void set_interval() {
  const uint64_t wanted = std::min<uint64_t>(survivors.interval(), 1 << 30);
  if (interval_in_force.exchange(wanted, kRelaxed) != wanted)
    sampler.call(Tool::set_heap_sampling_interval, static_cast<int32_t>(wanted));
}

void sweep_if_collected(Interface<Native> env, heaps::Survivors::Release release) {
  const uint64_t last_serial = serials.load(kRelaxed);
  if (!probes.has_collected(env)) {
    last_serial_before_collection = last_serial;
    return;
  }
  const int64_t started = sys::now_ns();
  if (started < next_sweep_ns) return;
  const uint64_t last_tested = format::address_of_java_object(last_serial_before_collection);
  const bool was_full = probes.renew(env);
  const int64_t cpu_before = sys::now_ns(CLOCK_THREAD_CPUTIME_ID);
  survivors.sweep(
      [&](ObjectSample& sample, Fate& fate) {
        fate = CollectionProbes::is_cleared(env, pointer_to(sample.handle)) ? Fate::died
               : sample.address <= last_tested                              ? Fate::survived
                                                                            : Fate::untested;
      },
      release);
  if (was_full && !is_distrusted.exchange(false)) survivors.note_full_collection();
  const int64_t run_ns_per_spent_ns = ledger::has_trait(format::kExactMode) ? 30 : 400;
  next_sweep_ns = started + (sys::now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * run_ns_per_spent_ns;
}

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
  auto* weak = env.call<Handle>(Native::new_weak_global_ref, object);
  if (weak == nullptr) return env.call<void>(Native::exception_clear);
  const uint64_t serial = serials.fetch_add(1, kRelaxed) + 1;
  survivors.add({.address = format::address_of_java_object(serial),
                 .handle = address_of(weak),
                 .bytes = static_cast<uint64_t>(bytes),
                 .cell = cell},
                drawn_at != 0 ? drawn_at : in_force, release);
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
  auto* entry = pointer_to<CapabilitiesCall*>(peek(address_of(sampler.self))) +
                static_cast<size_t>(function);
  int unused = 0;
  if (sys::call(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, entry,
                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0)
    return false;
  real = *entry;
  atomically(*entry).store(hook, kRelease);
  return true;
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
  set_interval();
  has_sampler.store(true, kRelaxed);
  std::array<void*, kSampledObjectAlloc - kFirstEvent + 1> callbacks{};
  callbacks.back() = reinterpret_cast<void*>(on_allocation);
  sampler.call(Tool::set_event_callbacks, callbacks.data(), int32_t{sizeof callbacks});
  sampler.call(Tool::set_event_notification_mode, 1, kSampledObjectAlloc, nullptr);
}

void for_each_sample(Callback<const ObjectSample&, Handle> visit) {
  const auto visit_all = [&] {
    survivors.for_each([&](const ObjectSample& sample) {
      if (sample.state == ObjectSample::State::counted) visit(sample, pointer_to(sample.handle));
    });
  };
  while (survivors.has_started() && !survivors.exclusively(visit_all)) sys::pause_briefly();
}

void distrust_next_full_collection() { is_distrusted.store(true, kRelaxed); }

}  // namespace leakline::jvm
