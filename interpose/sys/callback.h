#pragma once

namespace leakline {

// A callable that is borrowed for the length of one call, and so needs no allocation.
template <class... Arguments>
class Callback {
 public:
  template <class Work>
  Callback(const Work& work)
      : work_(&work), run_([](const void* erased, Arguments... arguments) {
          (*static_cast<const Work*>(erased))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { run_(work_, arguments...); }

 private:
  const void* work_;
  void (*run_)(const void*, Arguments...);
};

}  // namespace leakline
