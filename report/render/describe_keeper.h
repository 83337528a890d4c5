// The wording for keepers. Every string returned is printable.
#pragma once

#include "report/model/report.h"

namespace leakline {

// "meter.history", or "handler → cache" where Python has no way to write a step.
std::string name_of_holder(const Keeper& keeper);
// "history, a list of 350, local to main() at train.py:19".
// `when` follows a length that may have changed since.
std::string describe_holder(const Keeper& keeper, std::string_view when = "");
// The same after "kept by", with the other holders.
std::string describe_keeper(const Keeper& keeper, std::string_view when = "");
// The words that go before its `grown_at`.
std::string_view filled_at(const Keeper& keeper);
std::string describe_cycle(const std::vector<std::string>& cycle);

}  // namespace leakline
