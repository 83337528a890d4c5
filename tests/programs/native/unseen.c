// Runs something that the tracer cannot follow, as the scenario names.
#include <dlfcn.h>

#include "scenario.h"

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  if (is("dlmopen")) return dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW) == NULL;
  // As after a loss of privileges or on a full disk, no later process can make its ledger.
  if (!released_by("traced")) MUST(setenv("LEAKLINE_OUT", "/proc/nowhere", 1) == 0);
  if (is("system")) return system("exit 0");
  if (is("popen")) return pclose(popen("exit 0", "r"));
  unknown_scenario();
}
