// Catch2 v2 compiles its runner into the file that asks for it. v3 has it in its library.
#define CATCH_CONFIG_RUNNER
#include "tests/unit/catch.h"

int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
