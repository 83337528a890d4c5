#include "interpose/loader/private_library.h"

#include <string>

#include "tests/unit/catch.h"

namespace {

std::optional<leakline::loader::ElfObject> load_sample(const std::string& variant) {
  return leakline::loader::load_privately((SAMPLES_FOLDER "/libsample_" + variant + ".so").c_str(),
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
