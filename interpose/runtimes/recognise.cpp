#include "interpose/loader/elf.h"
#include "interpose/runtimes/julia/julia.h"
#include "interpose/runtimes/jvm/jvm.h"
#include "interpose/runtimes/python/frames.h"
#include "interpose/stack/runtime.h"

namespace leakline::stack {
namespace {

LEAKLINE_PER_THREAD bool is_paused = false;

}  // namespace

void pause_recognition(bool pauses) { is_paused = pauses; }

void recognise_runtime(const link_map& object) {
  if (is_paused) return;
  const Muted muted;
  const loader::ElfObject symbols(object);
  python::recognise(symbols);
  jvm::recognise(symbols);
  julia::recognise(symbols);
}

}  // namespace leakline::stack
