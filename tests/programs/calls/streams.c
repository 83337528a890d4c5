// Acquires one FILE or DIR by one call, and releases it by another.
#include <dirent.h>

#include "scenario.h"

static int descriptor(const char* path) {
  return open(path, O_RDONLY);  // @descriptor
}

static FILE* earlier(void) { return fopen("/dev/zero", "r"); }

static void* acquire(void) {
  if (is("fopen")) return fopen("/dev/null", "r");
  if (is("fopen64")) return fopen64("/dev/null", "r");
  if (is("freopen")) return freopen("/dev/null", "r", earlier());
  if (is("freopen64")) return freopen64("/dev/null", "r", earlier());
  if (is("fdopen")) return fdopen(descriptor("/dev/null"), "r");
  if (is("tmpfile")) return tmpfile();
  if (is("tmpfile64")) return tmpfile64();
  if (is("popen")) return popen("exit 0", "r");
  if (is("opendir")) return opendir(".");
  if (is("fdopendir")) return fdopendir(descriptor("."));
  unknown_scenario();
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  void* stream = acquire();
  MUST(stream);
  if (released_by("fclose")) MUST(!fclose(stream));
  if (released_by("pclose")) MUST(!pclose(stream));
  if (released_by("closedir")) MUST(!closedir(stream));
  if (released_by("close")) MUST(!close(fileno(stream)));
}
