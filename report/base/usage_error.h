#pragma once

#include <stdexcept>

namespace leakline {

// The user asked for something that makes no sense, or named something that is not there. The
// command exits with 2 for this, and with 3 for any other exception.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace leakline
