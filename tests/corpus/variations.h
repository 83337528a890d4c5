// Changes to a recording that leave its label as it is.
#pragma once

#include <span>

#include "tests/corpus/stored.h"

namespace leakline::corpus {

struct Variation {
  std::string_view name;
  void (*apply)(Life& life);
  // A cache that is cut short has not levelled off, so such a run says nothing of false alarms.
  bool is_only_for_leaks = false;
};

// The first changes nothing.
std::span<const Variation> variations();

}  // namespace leakline::corpus
