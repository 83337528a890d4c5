// For programs run as `PROGRAM SCENARIO [RELEASE]`. A test finds a scenario's line by looking for
// its is("...") call, so that call and the acquiring one must share a line.
#pragma once

#include "support.h"

static const char* scenario = "";
static const char* release_call = "keep";

static inline void choose_scenario(int argc, char** argv) {
  CHECK(argc > 1, "usage: %s SCENARIO [RELEASE]", argv[0]);
  scenario = argv[1];
  if (argc > 2) release_call = argv[2];
}

static inline bool is(const char* name) { return strcmp(scenario, name) == 0; }
static inline bool released_by(const char* name) { return strcmp(release_call, name) == 0; }
static inline bool releasing(void) { return !released_by("keep"); }

__attribute__((noreturn)) static inline void unknown_scenario(void) {
  dprintf(1, "unknown scenario: %s %s\n", scenario, release_call);
  _exit(2);
}
