#include "report/keepers/python/recipients.h"

namespace leakline {

RecipientFinder::RecipientFinder(ProcessMemory& memory, PythonObjects& python,
                                 PythonDefinitions& definitions)
    : memory_(memory), definitions_(definitions), watch_(memory, python, definitions) {
  constexpr double kSeconds = 0.3;
  watch_.run(kSeconds);
}

const std::vector<Statement>& RecipientFinder::statements_of(const std::string& file) {
  constexpr size_t kLargestFile = 1 << 20;
  const auto [entry, is_new] = sources_.try_emplace(file);
  // Before 3.9 a script's path is as it was typed.
  const std::string root =
      "/proc/" + std::to_string(memory_.pid()) + (file.starts_with('/') ? "/root" : "/cwd/");
  try {
    if (is_new) entry->second = parse_statements(read_regular_file(root + file, kLargestFile));
  } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): it then has no calls
  }
  return entry->second;
}

// Calls of built-ins are left out.
void RecipientFinder::add(const Frame& place, const SourceCall& call, Sighting& sighting) {
  constexpr size_t kMostRecipients = 16;
  const size_t dot = std::min(call.callee.find('.'), call.callee.size() - 1);
  const std::string first = call.callee.substr(0, call.callee.find('.'));
  const auto local = watch_.variables.find({place.file, place.function, first});
  const bool is_local = local != watch_.variables.end();
  const Address object =
      is_local ? local->second.value : definitions_.global_of_file(place.file, first);
  const Address type = is_local ? local->second.type : definitions_.type_of(object);
  // A local's value may have been freed since, and another object may have its address. So the
  // object is used only if its type is still the same.
  Recipient recipient = {
      place, call.method.empty() ? call.callee : call.callee + "()." + call.method,
      definitions_.file_of_callee(definitions_.type_of(object) == type ? object : 0, type,
                                  call.callee.substr(dot + 1))};
  if (definitions_.is_users(recipient.file) && recipient.file.ends_with(".py"))
    return follow_into(recipient.file, recipient.callee.substr(recipient.callee.rfind('.') + 1),
                       sighting);
  recipient.line.line = call.line;
  const auto is_same = [&](const Recipient& other) {
    return other.line.file == place.file && other.line.line == call.line &&
           other.callee == recipient.callee;
  };
  if (!recipient.file.empty() && sighting.recipients.size() < kMostRecipients &&
      std::ranges::none_of(sighting.recipients, is_same))
    sighting.recipients.push_back(std::move(recipient));
}

// A brief function may never be seen running, so each of its parameters is taken to have the
// object.
void RecipientFinder::follow_into(const std::string& file, const std::string& function,
                                  Sighting& sighting) {
  for (const Statement& statement : statements_of(file)) {
    if (statement.defines != function) continue;
    for (const std::string& parameter : statement.names) {
      if (parameter != "self")
        add_calls_given({file, function, parameter}, statement.function, sighting);
    }
  }
}

void RecipientFinder::add_calls_given(const WatchedVariable& variable, int function,
                                      Sighting& sighting) {
  constexpr size_t kMostFollowed = 64;
  if (followed_.size() >= kMostFollowed || !followed_.insert(variable).second) return;
  const Frame place = {.function = variable.function.empty() ? "<module>" : variable.function,
                       .file = variable.file,
                       .language = Language::python,
                       .own = true};
  for (const Statement& statement : statements_of(variable.file)) {
    if (statement.function != function) continue;
    sighting.is_returned |= statement.returns && statement.names.contains(variable.name);
    for (const SourceCall& call : statement.calls) {
      if (call.names.contains(variable.name) || call.callee.starts_with(variable.name + '.'))
        add(place, call, sighting);
    }
  }
}

void RecipientFinder::find(const std::vector<Frame>& makers,
                           const std::function<bool(Address)>& may_be_leaked, Sighting& sighting) {
  followed_.clear();
  for (const auto& [variable, history] : watch_.variables) {
    if (!watch_.has_left(history, may_be_leaked)) continue;
    sighting.was_in_variable = true;
    const Statement* seen = statement_at(statements_of(variable.file), history.line);
    if (seen != nullptr || variable.function.empty())
      add_calls_given(variable, seen == nullptr ? 0 : seen->function, sighting);
  }
  if (sighting.was_in_variable) return;
  // The object can then only have gone to a call on the line that made it, or on one that it was
  // returned to.
  for (const Frame& maker : makers) {
    const Statement* statement = statement_at(statements_of(maker.file), maker.line);
    if (statement == nullptr) return;
    for (const SourceCall& call : statement->calls) {
      if (call.has_new_argument) add(maker, call, sighting);
    }
    if (!statement->returns) return;
    sighting.is_returned = true;
  }
}

}  // namespace leakline
