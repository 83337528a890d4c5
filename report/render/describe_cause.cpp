#include "report/render/describe_cause.h"

#include "report/base/printable.h"
#include "report/render/describe.h"
#include "report/render/describe_keeper.h"
#include "report/render/origin.h"

namespace leakline {
namespace {

bool has_reason(const Finding& finding, Reason reason) {
  return std::ranges::count(finding.reasons, reason) != 0;
}

bool has_kind(const Finding& finding, Kind kind) {
  return std::ranges::count(finding.kinds, kind) != 0;
}

std::string leaked_things(const Finding& finding) {
  if (!finding.leaked_type.empty()) return abridged(finding.leaked_type, 80) + " objects";
  return std::string(row_of(finding.kinds.empty() ? Kind::heap : finding.kinds.front()).in_full);
}

std::string fix_for_keeper(const Keeper& keeper) {
  const std::string name = name_of_holder(keeper);
  if (keeper.bound) return "Lower the maximum length of " + name + '.';
  if (!keeper.length || !keeper.certain || !keeper.grown_at) return "";
  return "Remove each item from " + name + " once it is used, or store only what you need of it.";
}

bool has_frames_of_collected_runtime(const Report& report, const Finding& finding) {
  return !finding.sites.empty() &&
         std::ranges::any_of(report.sites.at(finding.sites.front()).stack, [&](FrameId id) {
           const Language language = report.frames.at(id).language;
           return language == Language::jvm || language == Language::julia;
         });
}

}  // namespace

std::string describe_package(const Package& package) {
  return abridged(joined({package.name, package.version}, " "), 80);
}

std::string describe_fault(const Finding& finding, const Suspect& suspect) {
  const std::string package = describe_package(suspect.package);
  const std::string things = leaked_things(finding);
  const std::string function = abridged(short_frame_name({.function = suspect.function}), 80);
  const std::string where = suspect.function.empty() ? "" : ", in " + function;
  switch (suspect.fault) {
    case Fault::own_state:
      return package + " keeps ever more " + things + " in a global container" + where;
    case Fault::keeps_argument:
      return package + " keeps a reference to what you pass to " + function + ", and so leaks " +
             things;
    case Fault::keeps_result:
      return package + " never releases what your function returns to it, and so leaks " + things;
    case Fault::hidden_cycle:
      return package + " leaks " + things +
             ", in a reference cycle that the collector does not free";
    case Fault::one_of_its_calls:
      return package + " leaks " + things + ", and no other library has had them";
    case Fault::never_releases:
      break;
  }
  return package + " never releases " + things + " that it acquires" + where;
}

std::string describe_cause(const Finding& finding) {
  if (finding.suspect)
    return "This is not your code: " + describe_fault(finding, *finding.suspect) + '.';
  if (!finding.cycle.empty()) return describe_cycle(finding.cycle);
  return finding.is_unreferenced ? "nothing points to these " + leaked_things(finding) + " any more"
                                 : "";
}

std::string_view role_of_blamed_line(const Finding& finding) {
  if (finding.made_at) return "leaked at ";
  if (!finding.recipients.empty()) return "only made at ";
  return finding.during ? "acquired during " : "acquired at ";
}

std::string describe_recipient(const Recipient& recipient) {
  return abridged(recipient.callee, 80) +
         (recipient.package.empty() ? "" : " (" + abridged(recipient.package, 40) + ')');
}

std::string describe_fix(const Report& report, const Finding& finding) {
  if (finding.suspect)
    return "Try the latest release of " + abridged(finding.suspect->package.name, 40) +
           ". If that leaks too, this writes the bug report:  " + command_to_report(report) +
           " --format markdown";
  if (finding.hint) return std::string(advice_for(*finding.hint));
  if (has_reason(finding, Reason::cycle) || !finding.cycle.empty())
    return "Break the reference cycle with a weak reference, or release it explicitly.";
  if (has_kind(finding, Kind::child))
    return "End each worker and wait for it, or start the workers once and reuse them.";
  if (has_kind(finding, Kind::thread))
    return "End each thread and join it, or start the threads once and reuse them.";
  if (has_kind(finding, Kind::file) && !finding.keeper)
    return "Remove each one when you are done with it, or make them in one folder that you remove.";
  const bool is_left_behind = has_reason(finding, Reason::left_behind);
  if (finding.keeper || is_left_behind)
    return joined({finding.keeper ? fix_for_keeper(*finding.keeper) : "",
                   is_left_behind ? "Unlink each object once no process needs its name." : ""},
                  " ");
  if (finding.is_unreferenced)
    return has_frames_of_collected_runtime(report, finding)
               ? "Free the native memory before its object is dropped, or give that a finalizer."
               : "Look for a missing Py_DECREF or free in native code.";
  // A library may have kept what it acquired beneath the line, and then the user cannot release it.
  const bool is_users_call =
      finding.blame && !finding.sites.empty() &&
      !library_frame_in(report, report.sites.at(finding.sites.front()), *finding.blame);
  if (!is_users_call) return "";
  if (has_kind(finding, Kind::fd) || has_kind(finding, Kind::stream))
    return "Close each one when you are done with it.";
  return has_reason(finding, Reason::lost) &&
                 report.frames.at(*finding.blame).language == Language::native
             ? "Free each block before the last pointer to it is gone, and look for a cycle of "
               "owners."
             : "";
}

}  // namespace leakline
