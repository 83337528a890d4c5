#include "report/analyze/findings/suspects.h"

#include "report/analyze/findings/stack_packages.h"
#include "report/knowledge/libraries.h"

namespace leakline {
namespace {

// A way in which a package has had a leaked object.
struct Contact {
  Package
      package;  // it has no name if the code is the user's own extension, or is called by ctypes
  Fault fault;
  std::string function;
  std::optional<Frame> line;  // if it is not the one that made the object
};

uint32_t leading_stack_of(const Job& job, const Evidence& evidence) {
  return evidence.blamed_stack.value_or(job.sites[evidence.sites.front()].blamed_stack());
}

class Inquiry {
 public:
  Inquiry(const Job& job, Evidence& evidence, StackPackages stack)
      : job_(job), evidence_(evidence), seen_(evidence.sighting), stack_(std::move(stack)) {}

  void run() {
    if (evidence_.keeper) return conclude(keeper_in_library());
    if (evidence_.kind == Kind::fd) return conclude(opener_of_descriptors());
    if (evidence_.kind != Kind::heap) return;
    if (seen_ != nullptr && !seen_->type.empty()) return follow_object();
    conclude(allocator_of_blocks());
  }

 private:
  [[nodiscard]] Contact contact(const Package& package, Fault fault) const {
    return {package, fault, stack_.function_of(package)};
  }

  void conclude(const std::optional<Contact>& guilty) {
    if (!guilty || guilty->package.name.empty() || is_collected_by_user(guilty->package)) return;
    evidence_.given_at = guilty->line;
    Suspect& suspect = evidence_.suspect.emplace(Suspect{
        guilty->package, guilty->fault, guilty->function, seen_ == nullptr ? "" : seen_->type});
    const auto add = [&](const Package& package) {
      if (!package.name.empty() && package.name != suspect.package.name &&
          std::ranges::count(suspect.environment, package.name, &Package::name) == 0)
        suspect.environment.push_back(package);
    };
    const Package python = {"cpython", python_version()};
    if (suspect.package.name == python.name) suspect.package = python;
    add(python);
    for (const PackageFrame& frame : stack_.beneath) add(*frame.package);
    for (const Recipient& recipient : evidence_.recipients) add(job_.packages.of(recipient.file));
  }

  [[nodiscard]] std::string python_version() const {
    const uint64_t process = job_.ledger_of(*evidence_.processes.begin())->identity.id;
    for (const Look& look : job_.trace.looks) {
      if (look.process == process && !look.python.empty()) return look.python;
    }
    return "";
  }

  // Whether the user's containers are piling up objects of this package's types. Such an object may
  // own a resource by a number or an id, so that the resource only seems to be unreferenced, or to
  // be kept by a native table.
  [[nodiscard]] bool is_collected_by_user(const Package& package) const {
    if (evidence_.reason == Reason::lost || (evidence_.keeper && evidence_.keeper->length))
      return false;
    return std::ranges::any_of(job_.trace.looks, [&](const Look& look) {
      return std::ranges::any_of(look.collected_types, [&](const std::string& file) {
        return package.name != "cpython" && job_.packages.of(file).name == package.name;
      });
    });
  }

  // A container of the standard library's, such as logging's handlers, is there for others to fill.
  // So it is the fault of the library that fills it, and never of CPython.
  [[nodiscard]] std::optional<Contact> keeper_in_library() const {
    if (seen_ == nullptr || seen_->library_state.empty() || evidence_.keeper->bound)
      return std::nullopt;
    const std::optional<StackPackages> filler =
        evidence_.filler_stack == 0 ? std::nullopt : packages_on(job_, evidence_.filler_stack);
    // A functools cache fills itself, with no frame of the function that it wraps.
    const bool is_cache = evidence_.keeper->path.back() == "(its cache)";
    const StackPackages& caller = filler && !is_cache ? *filler : stack_;
    const Package* owner = &job_.packages.of(seen_->library_state);
    // A hint means that the user's code misuses the library, so the library is not at fault.
    if (evidence_.hint && is_misuse(*evidence_.hint) && owner->name != "cpython")
      return std::nullopt;
    if (owner->name == "cpython")
      owner = filler && !filler->beneath.empty() ? filler->beneath.front().package : nullptr;
    if (owner == nullptr || owner->name.empty() || caller.user_calls_c) return std::nullopt;
    const std::string function = caller.function_of(*owner);
    const bool is_on_stack = std::ranges::any_of(caller.beneath, [&](const PackageFrame& frame) {
      return frame.package->name == owner->name;
    });
    if (!is_on_stack || (caller.is_called_directly && asks_to_keep(function))) return std::nullopt;
    Contact guilty = {*owner, Fault::own_state, function};
    if (filler && job_.facts.blame(evidence_.filler_stack) !=
                      job_.facts.blame(leading_stack_of(job_, evidence_)))
      guilty.line = evidence_.keeper->grown_at;
    return guilty;
  }

  // Any int may be a descriptor, so a walk cannot see that the user's code keeps one. But that code
  // can have the descriptor only if the function that it called is of a sort that returns one.
  [[nodiscard]] std::optional<Contact> opener_of_descriptors() const {
    if (seen_ == nullptr || !seen_->is_unreferenced || stack_.beneath.empty() ||
        stack_.user_calls_c || evidence_.hint)
      return std::nullopt;
    const std::string called = stack_.function_of(*stack_.beneath.back().package);
    if (called.empty() || opens_for_the_caller(called)) return std::nullopt;
    return contact(*stack_.beneath.front().package, Fault::never_releases);
  }

  // For blocks that are no Python object, and belong to none.
  [[nodiscard]] std::optional<Contact> allocator_of_blocks() const {
    const bool is_lost = evidence_.reason == Reason::lost;
    if ((!is_lost && !evidence_.is_unreferenced) || stack_.beneath.empty() || stack_.user_calls_c)
      return std::nullopt;
    const PackageFrame& innermost = stack_.beneath.front();
    // Only a look can tell that what the interpreter has allocated is no object.
    if (innermost.source->language != Language::native ||
        (stack_.ends_in_interpreter && !evidence_.is_unreferenced) ||
        makes_arrays(innermost.source->path))
      return std::nullopt;
    return contact(*innermost.package, Fault::never_releases);
  }

  // Only native code can miscount references. So a package whose native code is on the stack is
  // preferred to a package that has native code only elsewhere.
  [[nodiscard]] std::optional<Contact> maker_of_object() const {
    const auto rank = [](const PackageFrame& frame) {
      return std::tuple(frame.package->has_native_code, !is_foundation(frame.package->name),
                        frame.source->language == Language::native);
    };
    if (stack_.user_calls_c) return Contact{{}, Fault::never_releases};
    if (stack_.beneath.empty())
      return stack_.has_standard_library
                 ? std::optional(contact({"cpython"}, Fault::never_releases))
                 : std::nullopt;
    const PackageFrame& best = *std::ranges::max_element(stack_.beneath, {}, rank);
    if (!best.package->has_native_code) return std::nullopt;
    return contact(*best.package, Fault::never_releases);
  }

  [[nodiscard]] std::vector<Contact> contacts_of_object() const {
    std::vector<Contact> contacts;
    if (auto maker = maker_of_object()) contacts.push_back(std::move(*maker));
    // If a library made the object and no variable of the user's ever held it, the user's code
    // cannot have passed it to another package.
    if (!seen_->was_in_variable && !contacts.empty() &&
        !is_foundation(contacts.front().package.name))
      return contacts;
    for (const Recipient& each : evidence_.recipients) {
      const bool is_users =
          is_foreign_function_interface(each.file) || job_.symbolizer.is_own_python_file(each.file);
      contacts.push_back({is_users ? Package{} : job_.packages.of(each.file), Fault::keeps_argument,
                          each.callee.substr(each.callee.rfind('.') + 1), each.line});
    }
    if (seen_->is_returned && stack_.outer_line) {
      const StackPackages caller = {.beneath = stack_.around, .is_called_directly = true};
      const Package& package = *stack_.around.front().package;
      contacts.push_back({package, Fault::keeps_result, caller.function_of(package),
                          job_.symbolizer.frames()[*stack_.outer_line]});
    }
    return contacts;
  }

  void follow_object() {
    evidence_.recipients = seen_->recipients;
    for (Recipient& each : evidence_.recipients) each.package = job_.packages.of(each.file).name;
    std::vector<Contact> contacts = contacts_of_object();
    const auto is_common = [](const Contact& each) { return is_foundation(each.package.name); };
    const auto is_standard = [](const Contact& each) { return each.package.name == "cpython"; };
    if (!std::ranges::all_of(contacts, is_common)) std::erase_if(contacts, is_common);
    if (!std::ranges::all_of(contacts, is_standard)) std::erase_if(contacts, is_standard);
    if (seen_->is_in_hidden_cycle) {
      Contact guilty = contacts.size() == 1 ? contacts.front() : Contact{};
      guilty.package = job_.packages.of(seen_->type_file);
      guilty.fault = Fault::hidden_cycle;
      // Cycles through PyTorch's and the standard library's types are mostly the user's own.
      if (!is_common(guilty)) conclude(guilty);
      return;
    }
    if (contacts.empty() || !evidence_.is_unreferenced) return;
    if (contacts.size() == 1) return conclude(contacts.front());
    const Package& first = contacts.front().package;
    if (std::ranges::all_of(contacts,
                            [&](const Contact& each) { return each.package.name == first.name; }))
      conclude(Contact{first, Fault::one_of_its_calls});
  }

  const Job& job_;
  Evidence& evidence_;
  const Sighting* seen_;
  StackPackages stack_;
};

}  // namespace

void add_suspects(const Job& job, std::vector<Evidence>& all) {
  for (Evidence& evidence : all) {
    const bool is_leak = evidence.reason == Reason::lost ||
                         (evidence.reason == Reason::growing && !evidence.explained_by);
    // A line that only made a pool grow, or that merely ran while a library's thread acquired the
    // memory, may have had no part in the leak. Its stack cannot name a suspect.
    if (!is_leak || (evidence.sighting == nullptr && evidence.reason != Reason::lost) ||
        evidence.approximate || job.sites[evidence.sites.front()].during != 0)
      continue;
    if (auto stack = packages_on(job, leading_stack_of(job, evidence)))
      Inquiry(job, evidence, std::move(*stack)).run();
  }
}

void add_suspect_to_finding(const Job& job, const std::vector<const Evidence*>& group,
                            Finding& finding) {
  const auto says_more = [](const Evidence* each) {
    return std::tuple(each->suspect.has_value(), each->given_at.has_value(),
                      each->recipients.size(),
                      each->sighting != nullptr && !each->sighting->type.empty());
  };
  const Evidence& best = **std::ranges::max_element(group, {}, says_more);
  const auto shows_other_cause = [](const Evidence* each) {
    return !each->suspect && (each->keeper || each->hint || each->kind == Kind::thread ||
                              each->kind == Kind::child || each->reason == Reason::cycle);
  };
  if (std::ranges::any_of(group, shows_other_cause)) return;
  finding.suspect = best.suspect;
  // The advice is for the code that stores the items, which the user cannot change.
  if (finding.suspect) finding.hint.reset();
  if (best.sighting != nullptr) finding.leaked_type = best.sighting->type;
  if (best.given_at) {
    finding.made_at = finding.blame;
    finding.blame = job.symbolizer.add_frame(*best.given_at);
    return;
  }
  if (!best.suspect || best.suspect->fault == Fault::one_of_its_calls)
    finding.recipients = best.recipients;
}

}  // namespace leakline
