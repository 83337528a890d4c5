#include "report/keepers/python/variable_watch.h"

#include <thread>

#include "report/trace/kernel.h"

namespace leakline {
namespace {

constexpr size_t kMostWatchedVariables = 4096;

}  // namespace

// A str's hash, which follows its length, is filled in when it is first used.
std::array<uint64_t, 3> VariableWatch::fingerprint_of(Address object) {
  const PythonType* type = python_.type_of(object);
  if (type == nullptr) return {};
  const Address body = object + python_.header;
  const bool is_number = type->family == Family::integer;
  return {definitions_.type_of(object), type->size > python_.header ? memory_.read(body) : 0,
          is_number ? memory_.read<uint32_t>(body + kWord) : 0};
}

void VariableWatch::add_parts(Address object, int depth, std::vector<Part>& parts) {
  constexpr size_t kMostParts = 32;
  constexpr uint64_t kFirstItems = 8;
  const PythonType* type = python_.type_of(object);
  if (type == nullptr || parts.size() >= kMostParts) return;
  parts.push_back({object, fingerprint_of(object)});
  if (depth == 0) return;
  const auto add = [&](Address part) {
    add_parts(part, depth - 1, parts);
    return parts.size() < kMostParts;
  };
  uint64_t left = kMostParts;
  const auto add_value = [&](Address /*key*/, Address value) { return add(value) && --left != 0; };
  if (type->family == Family::list || type->family == Family::tuple)
    python_.for_each_item(object, *type, add, {0, kFirstItems});
  if (type->family == Family::dict) python_.for_each_entry(object, add_value, {0, kFirstItems});
  if (type->family == Family::other) python_.for_each_attribute(object, *type, add_value);
}

void VariableWatch::note(History& history, Address value) {
  constexpr size_t kMostValues = 12;
  if (python_.family_of(value) == Family::cell) value = memory_.read(value + python_.header);
  if (python_.type_of(value) == nullptr) return;
  // A freed object's address is reused, quite possibly by a leaked object. So a part whose
  // fingerprint has changed is marked as dead.
  if (history.values.size() >= 2) {
    for (Part& part : history.values.end()[-2]) {
      if (part.fingerprint != fingerprint_of(part.address)) part.has_died = true;
    }
  }
  history.type = definitions_.type_of(value);
  const bool is_new = std::exchange(history.value, value) != value;
  // A new value may have the address of the one before, and then only its parts differ. That is not
  // worth checking for a variable that never changes.
  if (history.values.size() >= kMostValues || (!is_new && history.values.size() < 2)) return;
  std::vector<Part> parts;
  add_parts(value, 2, parts);
  if (is_new ||
      !std::ranges::equal(parts, history.values.back(), {}, &Part::address, &Part::address))
    history.values.push_back(std::move(parts));
}

const VariableWatch::Function& VariableWatch::function_of(Address frame, Address code) {
  const auto [entry, is_new] = functions_.try_emplace(code);
  Function& function = entry->second;
  if (!is_new) return function;
  function.file = frames_.file_of(code);
  function.is_users = definitions_.is_users(function.file);
  if (!function.is_users) return function;
  function.name = frames_.scope_of(frame, code).function;
  for (const Address name : frames_.variables_of(code, false))
    function.variables.push_back(python_.text_of(name));
  return function;
}

void VariableWatch::sample() {
  memory_.forget_all();
  for (const Address thread : threads_) {
    for (const Address frame : frames_.of_thread(thread)) {
      const Address code = frames_.code_of(frame);
      if (code == 0 || variables.size() >= kMostWatchedVariables) continue;
      const Function& function = function_of(frame, code);
      for (size_t index = 0; index < function.variables.size(); ++index) {
        History& history = variables[{function.file, function.name, function.variables[index]}];
        if (history.line <= 0) history.line = frames_.scope_of(frame, code).line;
        note(history, frames_.variable_of(frame, index));
      }
      const Address globals = frames_.globals_of(frame);
      if (function.name != "<module>" || python_.family_of(globals) != Family::dict) continue;
      python_.for_each_entry(globals,
                             [&](Address name, Address value) {
                               History*& history = globals_[{globals, name}];
                               if (history == nullptr)
                                 history = &variables[{function.file, "", python_.text_of(name)}];
                               note(*history, value);
                               return true;
                             },
                             {0, kMostWatchedVariables});
    }
  }
}

void VariableWatch::run(double seconds) {
  constexpr double kSecondsBetweenMaps = 0.03;
  const auto now = [] { return TimeBudget::seconds_on(CLOCK_MONOTONIC); };
  for (const double end = now() + seconds; now() < end && memory_.is_alive();) {
    memory_.refresh();
    threads_ = python_.thread_states();
    for (const double pause = std::min(now() + kSecondsBetweenMaps, end); now() < pause;) {
      sample();
      // The job may have to share our core.
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  memory_.refresh();
}

bool VariableWatch::has_left(const History& history, const std::function<bool(Address)>& test) {
  constexpr size_t kFewestLeft = 2;
  if (history.values.size() <= kFewestLeft) return false;
  // A part that several of the variable's values share is a constant, or belongs to something else.
  std::map<Address, int> uses;
  for (const std::vector<Part>& parts : history.values) {
    for (const Part& part : parts) ++uses[part.address];
  }
  const auto is_left = [&](const Part& part) {
    return !part.has_died && uses[part.address] == 1 && part.address != history.value &&
           part.fingerprint == fingerprint_of(part.address) && test(part.address);
  };
  // The last value is left out, since the watch ended before the variable let go of it.
  const auto former = std::span(history.values).first(history.values.size() - 1);
  const size_t left = std::ranges::count_if(
      former, [&](const std::vector<Part>& parts) { return std::ranges::any_of(parts, is_left); });
  return left >= kFewestLeft && 2 * left >= former.size();
}

}  // namespace leakline
