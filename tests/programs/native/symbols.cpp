// One leak under an inlined function, a template and a namespace. Build with -O2.
#include "support.h"

namespace model {

__attribute__((always_inline)) inline void* reserve(size_t size) {
  return keep(malloc(size));  // @inlined
}

template <typename T>
struct Layer {
  __attribute__((noinline)) static void* grow(size_t count) {
    return keep(reserve(count * sizeof(T)));  // @method
  }
};

}  // namespace model

int main(int argc, char**) {
  keep(model::Layer<float>::grow(size_t{250} * argc));  // @main
}
