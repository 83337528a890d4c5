#include "interpose/loader/private_library.h"

#include <string>

#include "report/base/files.h"
#include "tests/unit/catch.h"

namespace {

std::optional<leakline::loader::ElfObject> load_sample(const std::string& variant) {
  return leakline::loader::load_privately(
      leakline::read_regular_file(SAMPLES_FOLDER "/libsample_" + variant + ".so"),
      [](std::string_view /*name*/) { return uintptr_t{0}; });
}

TEST_CASE("the private loader applies packed relocations") {
  const auto library = load_sample("PACKED");
  REQUIRE(library);
  REQUIRE(library->packed_relocations().size() >= 2);
  CHECK(library->function<int()>("sum")() == 6);
}

TEST_CASE("the private loader refuses what it cannot serve") {
  CHECK_FALSE(load_sample("DATA"));
  CHECK_FALSE(load_sample("THREAD_LOCAL"));
}

}  // namespace
