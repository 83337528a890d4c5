// From a call to its cell in the ledger. Lock-free; may run in a signal handler.
#pragma once

#include "interpose/stack/intern.h"
#include "interpose/stack/predictor.h"

namespace leakline::stack {

// What tells cells with one stack apart, and how much of that stack is of use.
struct SiteKey {
  Kind kind;
  uint16_t flags;
  format::Ref leaf = 0;  // a Function to add as the innermost frame
  bool is_small_mapping = false;
};

struct SecondOpinion;

// All that one thread needs in order to find sites, and remembers from one event to the next. Valid
// when zeroed.
struct Capture {
  ledger::SiteTree tree;
  LastSite last_site;
  size_t native_depth;
  StackPredictor predictor;
  RuntimeFrames thread;
  LastInternedStack last_stack;
  struct {
    format::Tick tick;
    format::Ref cell;
  } last_glance;                  // at the main thread
  SecondOpinion* second_opinion;  // for the checked build
};

ledger::Site find_site(Capture& capture, const arch::CallSite& start, SiteKey key,
                       format::Tick now);

}  // namespace leakline::stack
