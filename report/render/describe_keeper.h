// The wording for keepers. Every string returned is printable.
#pragma once

#include "report/model/report.h"

namespace leakline {

// "meter.history", or "handler → cache" where Python has no way to write a step.
std::string name_of_holder(const Keeper& keeper);
// "history, a list of 350, local to main() at train.py:19".
std::string describe_holder(const Keeper& keeper);
// The same after "kept by", with the other holders.
std::string describe_keeper(const Keeper& keeper);
// The words that go before its `grown_at`.
std::string_view filled_at(const Keeper& keeper);
std::string_view advice_for(Hint hint);
// What a look found that is no keeper, and the hint: a line each.
std::vector<std::string> notes_from_looks(const Finding& finding);

}  // namespace leakline
