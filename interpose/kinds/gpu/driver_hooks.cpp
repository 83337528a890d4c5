// The ways into the CUDA driver. A late hook serves direct linking and dlsym. What the driver's own
// look-up returns gets a wrapper, which also covers the runtime's cudaGetDriverEntryPoint. So does
// a second definition of a name: TensorFlow exports stubs that load the driver when they are
// called.
#include "interpose/kinds/gpu/driver_calls.h"
#include "interpose/loader/late_hooks.h"

namespace leakline::gpu {
namespace meaning {
namespace {

void wrap_what_was_found(const Call& call, const char* name, void** found, int release,
                         uint64_t flags);
constexpr auto look_up = [](const Call& call, const char* name, void** found, int release,
                            uint64_t flags,
                            auto...) { wrap_what_was_found(call, name, found, release, flags); };

}  // namespace
}  // namespace meaning

namespace {

// One call may be made of others, in the driver or in a library that stands in front of it.
LEAKLINE_PER_THREAD bool is_in_driver = false;

template <class Form, class... Parameters>
class Wrapper {
 public:
  [[gnu::noinline]] static Result call(uintptr_t real, CallSite caller, Parameters... arguments) {
    if (real == 0) return kNotInitialized;
    const uint64_t began = holdings::moment();
    const bool is_nested = std::exchange(is_in_driver, true);
    const Result result = pointer_to<Result(Parameters...)>(real)(arguments...);
    is_in_driver = is_nested;
    if ((result == kSuccess || result == kOutOfMemory) && !is_nested && is_recording())
      Form::kMeaning(Call{real, caller, began, result != kSuccess, Form::kIsPerThread},
                     arguments...);
    return result;
  }

  // 0 if every slot stands in front of another function that is still loaded.
  static uintptr_t in_front_of(uintptr_t real) {
    const std::array thunks = {&thunk<0>, &thunk<1>, &thunk<2>};
    for (size_t slot = 0; slot < kSlots; ++slot) {
      uintptr_t held = reals_[slot].load();
      const bool is_free = held == 0 || (held != real && !sys::is_readable(held));
      if ((is_free && reals_[slot].compare_exchange_strong(held, real)) || held == real)
        return reinterpret_cast<uintptr_t>(thunks[slot]);
    }
    if (is_tracing()) ledger::add_trait(format::kUnknownCudaCall);
    return 0;
  }

 private:
  static constexpr size_t kSlots = 3;

  template <size_t kSlot>
  static Result thunk(Parameters... arguments) {
    return call(reals_[kSlot].load(kRelaxed), arch::caller(), arguments...);
  }

  static inline constinit std::array<std::atomic<uintptr_t>, kSlots> reals_{};
};

}  // namespace

// These turn a list of types into parameters, and into the arguments that pass them on.
#define LEAKLINE_SEVENTH(a, b, c, d, e, f, seventh, ...) seventh
#define LEAKLINE_NAMED_1(A) A a
#define LEAKLINE_NAMED_2(A, B) A a, B b
#define LEAKLINE_NAMED_3(A, B, C) A a, B b, C c
#define LEAKLINE_NAMED_4(A, B, C, D) A a, B b, C c, D d
#define LEAKLINE_NAMED_5(A, B, C, D, E) A a, B b, C c, D d, E e
#define LEAKLINE_NAMED_6(A, B, C, D, E, F) A a, B b, C c, D d, E e, F f
#define LEAKLINE_PARAMETERS(...)                                                      \
  LEAKLINE_SEVENTH(__VA_ARGS__, LEAKLINE_NAMED_6, LEAKLINE_NAMED_5, LEAKLINE_NAMED_4, \
                   LEAKLINE_NAMED_3, LEAKLINE_NAMED_2, LEAKLINE_NAMED_1, )            \
  (__VA_ARGS__)
#define LEAKLINE_UNWRAPPED(...) __VA_ARGS__
#define LEAKLINE_SPREAD(list) LEAKLINE_UNWRAPPED list
#define LEAKLINE_ARGUMENTS(...)                                                                    \
  LEAKLINE_SPREAD(LEAKLINE_SEVENTH(__VA_ARGS__, (a, b, c, d, e, f), (a, b, c, d, e), (a, b, c, d), \
                                   (a, b, c), (a, b), (a), ))

#define LEAKLINE_HOOK(symbol, name, release, suffix, what, ...)                                   \
  namespace {                                                                                     \
  struct symbol##_form {                                                                          \
    static constexpr auto kMeaning = meaning::what;                                               \
    static constexpr bool kIsPerThread = !std::string_view(#suffix).empty();                      \
  };                                                                                              \
  using symbol##_wrapper = Wrapper<symbol##_form, __VA_ARGS__>;                                   \
  }                                                                                               \
  LEAKLINE_LATE_HOOK(Result, symbol, (LEAKLINE_PARAMETERS(__VA_ARGS__)),                          \
                     symbol##_wrapper::in_front_of) {                                             \
    return symbol##_wrapper::call(reinterpret_cast<uintptr_t>(LATE_REAL(symbol)), arch::caller(), \
                                  LEAKLINE_ARGUMENTS(__VA_ARGS__));                               \
  }
LEAKLINE_DRIVER_CALLS(LEAKLINE_HOOK)

namespace meaning {
namespace {

struct Form {
  const char* symbol;
  std::string_view name;
  int release;
  bool is_per_thread;
  uintptr_t (*wrap)(uintptr_t real);
};

#define LEAKLINE_FORM(symbol, name, release, ...) \
  Form{#symbol, #name, release, symbol##_form::kIsPerThread, symbol##_wrapper::in_front_of},
constexpr std::array kForms = {LEAKLINE_DRIVER_CALLS(LEAKLINE_FORM)};

// For a lookup that names a CUDA release newer than any we know: whether the driver gives the same
// function for the newest known release, so that its parameters are ones that we know.
bool is_unchanged(const Call& call, const char* name, void* found, uint64_t flags) {
  void* known = nullptr;
  auto* look_again = pointer_to<Result(const char*, void**, int, uint64_t, int*)>(call.function);
  int status = 0;
  return look_again(name, &known, kNewestKnownRelease, flags, &status) == kSuccess &&
         known == found;
}

// Picks the form of the call by the symbol that the driver exports at the address found. Only if
// there is none does it go by the release that was asked for, which is less reliable.
void wrap_what_was_found(const Call& call, const char* name, void** found, int release,
                         uint64_t flags) {
  if (call.is_refused || name == nullptr || found == nullptr || *found == nullptr ||
      loader::landmarks.self.contains(address_of(*found)))
    return;
  const Form* by_release = nullptr;
  const Form* by_address = nullptr;
  for (const Form& form : kForms) {
    if (form.name != name || (form.is_per_thread && (flags & kPerThreadStreams) == 0)) continue;
    if (form.release <= release) by_release = &form;
    if (Driver(call.function).exported(form.symbol) == address_of(*found)) by_address = &form;
  }
  const Form* form = by_address != nullptr ? by_address : by_release;
  if (form == nullptr) return;
  const bool is_known = by_address != nullptr || release <= kNewestKnownRelease ||
                        is_unchanged(call, name, *found, flags);
  if (const uintptr_t wrapper = is_known ? form->wrap(address_of(*found)) : 0) {
    *found = pointer_to(wrapper);
  } else {
    ledger::add_trait(format::kUnknownCudaCall);
  }
}

}  // namespace
}  // namespace meaning
}  // namespace leakline::gpu
