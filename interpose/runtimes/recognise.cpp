#include "interpose/loader/elf.h"
#include "interpose/loader/events.h"
#include "interpose/runtimes/julia/julia.h"
#include "interpose/runtimes/jvm/jvm.h"
#include "interpose/runtimes/python/frames.h"
#include "interpose/stack/runtime.h"

namespace leakline::stack {

void recognise_runtime(const link_map& object) {
  // The last frames of an object that is going must not attach its runtime again.
  if (loader::is_unloading()) return;
  const Muted muted;
  const loader::ElfObject symbols(object);
  python::recognise(symbols);
  jvm::recognise(symbols);
  julia::recognise(symbols);
}

}  // namespace leakline::stack
