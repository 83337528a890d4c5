#include "report/keepers/python/exit_callbacks.h"

#include <algorithm>

namespace leakline {
namespace {

// Its slots point to callbacks, and that of one which was unregistered is null.
struct CallbackTable {
  Address slots;
  uint32_t used;
  uint32_t capacity;

  // It starts with 32 slots, and gains 16 at a time.
  [[nodiscard]] bool is_plausible() const {
    return slots % kWord == 0 && used != 0 && capacity >= 32 && capacity % 16 == 0 &&
           used <= capacity && (capacity == 32 || capacity - used <= 16);
  }
};

}  // namespace

bool ExitCallbacks::is_callback(Address first_field) {
  const auto [function, arguments, keywords] = memory_.read<std::array<Address, 3>>(first_field);
  const PythonType* of_keywords = python_.type_of(keywords);
  return python_.type_of(function) != nullptr && python_.family_of(function) != Family::leaf &&
         python_.family_of(arguments) == Family::tuple &&
         (of_keywords == nullptr
              ? keywords == 0
              : of_keywords->family == Family::dict || of_keywords->name == "NoneType");
}

bool ExitCallbacks::find_in(Extent state) {
  constexpr uint32_t kSlotsTried = 32;
  const auto words = memory_.read_array<Address>(state.begin, state.bytes / kWord);
  for (size_t index = 0; index + 1 < words.size(); ++index) {
    const CallbackTable table = {words[index], static_cast<uint32_t>(words[index + 1]),
                                 static_cast<uint32_t>(words[index + 1] >> 32)};
    if (!memory_.is_writable(table.slots)) continue;
    bool is_found = false;
    // The table's newest slots are the likeliest to be in use.
    for (uint32_t back = 1; table.is_plausible() && back <= std::min(table.used, kSlotsTried);
         ++back)
      is_found = is_found || is_callback(memory_.read(table.slots + (table.used - back) * kWord));
    is_table_ = is_found;
    if (!is_found && python_.layout.minor >= 13 &&
        python_.family_of(words[index]) == Family::list &&
        python_.length_of(words[index], Family::list) != 0) {
      const Address first =
          memory_.read(memory_.read(python_.buffer_slot(words[index], Family::list)));
      const PythonType* type = python_.type_of(first);
      is_found = type != nullptr && type->family == Family::tuple &&
                 python_.length_of(first, Family::tuple) == 3 &&
                 is_callback(first + type->family_size);
    }
    if (!is_found) continue;
    place_ = state.begin + index * kWord;
    return true;
  }
  return false;
}

Container ExitCallbacks::table() const {
  memory_.forget(place_, sizeof(CallbackTable));
  const auto now = memory_.read<CallbackTable>(place_);
  if (!now.is_plausible()) return {};
  // The slot of a callback that was unregistered is never used again.
  constexpr uint32_t kMostCounted = 1 << 18;
  const uint32_t counted = std::min(now.used, kMostCounted);
  const auto newest =
      memory_.read_array<Address>(now.slots + (now.used - counted) * kWord, counted);
  const auto live = static_cast<uint64_t>(counted - std::ranges::count(newest, 0));
  return {.length = live * now.used / counted, .slots = now.used};
}

void ExitCallbacks::for_each_part(Stretch which, const PythonObjects::VisitItem& visit) const {
  const auto now = memory_.read<CallbackTable>(place_);
  for (uint64_t index = which.begin; index < std::min<uint64_t>(which.end, now.used);
       index += which.stride) {
    const Address callback = memory_.read(now.slots + index * kWord);
    if (!std::ranges::all_of(memory_.read<std::array<Address, 3>>(callback), visit)) return;
  }
}

}  // namespace leakline
