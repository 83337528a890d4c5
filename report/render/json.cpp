#include "report/render/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/model/limits.h"
#include "report/model/process_text.h"

namespace leakline {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

// Escaping all but ASCII keeps names true for a parser, and harmless on a terminal.
std::string dump(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(int number) { return number == 0 ? Json() : Json(number); }

template <typename Enum>
Json names_of(const std::vector<Enum>& values) {
  Json names = Json::array();
  for (const Enum value : values) names.push_back(name_of(value));
  return names;
}

Json json_of(Amount amount) { return {{"count", amount.count}, {"bytes", amount.bytes}}; }

Json json_of(const Totals& totals) {
  Json by_kind;
  for (const Kind kind : kKinds)
    by_kind[std::string(name_of(kind))] = json_of(totals[index_of(kind)]);
  return by_kind;
}

Json json_of(const Folded& folded) {
  return {{"command", folded.command},
          {"exit_status", folded.exit_status},
          {"count", folded.count},
          {"totals", json_of(folded.totals)}};
}

Json json_of(const Frame& frame) {
  return {{"function", or_null(frame.function)},
          {"file", or_null(frame.file)},
          {"line", or_null(frame.line)},
          {"language", name_of(frame.language)},
          {"module", or_null(frame.module)},
          {"offset", frame.module.empty() ? Json() : Json(frame.offset)},
          {"inlined", frame.inlined},
          {"own", frame.own},
          {"cell", or_null(frame.cell)},
          {"source", or_null(frame.source)}};
}

Json json_of(const std::optional<Keeper>& keeper) {
  if (!keeper) return {};
  Json others = Json::array();
  for (const Keeper& other : keeper->others) others.push_back(json_of(other));
  return {{"path", keeper->path},
          {"type", or_null(keeper->type)},
          {"length", or_null(keeper->length)},
          {"max_length", or_null(keeper->bound)},
          {"certain", keeper->certain},
          {"grown_at", keeper->grown_at ? json_of(*keeper->grown_at) : Json()},
          {"grown_at_certain", keeper->is_growth_observed},
          {"copies", keeper->copies},
          {"others", others}};
}

Json json_of(const std::optional<Suspect>& suspect) {
  if (!suspect) return {};
  return {{"package", suspect->package.name},
          {"version", or_null(suspect->package.version)},
          {"function", or_null(suspect->function)},
          {"type", or_null(suspect->type)},
          {"fault", name_of(suspect->fault)}};
}

Json json_of(const std::vector<Recipient>& recipients) {
  Json all = Json::array();
  for (const Recipient& each : recipients)
    all.push_back({{"callee", each.callee},
                   {"package", or_null(each.package)},
                   {"line", json_of(each.line)}});
  return all;
}

Json json_of(const Process& process) {
  return {{"id", process.id},
          {"parent", or_null(process.parent)},
          {"host", or_null(process.host)},
          {"pid", or_null(process.pid)},
          {"rank", or_null(process.rank)},
          {"command", process.command},
          {"ray", process.ray_titles},
          {"state", name_of(process.state)},
          {"exit_status", or_null(process.exit_status)},
          {"signal", or_null(process.signal)},
          {"oom_kills", process.oom_kills},
          {"peak_bytes", process.peak_bytes == 0 ? Json() : Json(process.peak_bytes)},
          {"replaces", or_null(process.replaces)},
          {"inherited_fds", process.inherited_fds},
          {"tool", process.is_tool},
          {"left_out", process.is_left_out}};
}

Json json_of(const SnapshotMark& mark) {
  return {{"number", mark.number}, {"seconds", mark.seconds}};
}

Json json_of(const std::vector<Holding>& lines) {
  Json all = Json::array();
  for (const Holding& line : lines)
    all.push_back(
        {{"site", line.site}, {"count", line.amount.count}, {"bytes", line.amount.bytes}});
  return all;
}

Json json_of(const Memory& memory) {
  Json curve = Json::array();
  for (const Point& point : memory.curve)
    curve.push_back({std::round(point.seconds * 1000) / 1000, std::llround(point.value)});
  Json pools = Json::array();
  for (const auto& [binary, bytes] : memory.pools)
    pools.push_back({{"library", binary}, {"bytes", bytes}});
  const auto if_known = [&](auto value) { return memory.is_known ? Json(value) : Json(); };
  const auto if_split = [&](int64_t bytes) { return memory.has_parts ? if_known(bytes) : Json(); };
  return {{"start", if_known(memory.start)},
          {"peak", if_known(memory.peak)},
          {"end", if_known(memory.end)},
          {"peak_seconds", if_known(memory.peak_seconds)},
          {"rise",
           {{"lines", if_known(memory.by_lines)},
            {"pools", if_split(memory.by_pools)},
            {"allocator", if_known(memory.by_allocator)},
            {"files", if_split(memory.by_files)},
            {"leakline", if_split(memory.by_tracer)},
            {"rest", if_known(memory.rest)}}},
          {"lines", json_of(memory.lines)},
          {"pools", pools},
          {"curve", curve}};
}

Json json_of(const std::optional<PostMortem>& end) {
  if (!end) return {};
  return {{"process", end->process},
          {"limit", end->limit ? Json(row_of(*end->limit).reached) : Json()},
          {"refused_bytes", end->refused_bytes},
          {"refused_site", or_null(end->refused_site)},
          {"holders", json_of(end->holders)}};
}

Json json_of(const Gpu& gpu) {
  const auto if_known = [](int64_t bytes) { return bytes == 0 ? Json() : Json(bytes); };
  return {{"process", gpu.process},
          {"device", gpu.device},
          {"bytes", gpu.in_use},
          {"reserved", if_known(gpu.reserved)},
          {"capacity", if_known(gpu.capacity)}};
}

Json json_of(const Suppressed& each) {
  return {{"rule", each.rule},
          {"built_in", each.built_in},
          {"count", each.amount.count},
          {"bytes", each.amount.bytes}};
}

// Writes an element a line, so that the whole document is never in memory.
class Writer {
 public:
  Writer(const Report& report, std::ostream& out)
      : report_(report), out_(out), frames_(report.frames.size()) {}

  void write() {
    out_ << "{\n  \"schema\": " << kSchema;
    field("complete") << dump(report_.complete);
    field("too_short") << dump(report_.too_short);
    field("seconds") << dump(report_.seconds);
    field("at") << dump(report_.at_peak ? Json("peak") : or_null(report_.at));
    field("since") << dump(or_null(report_.since));
    list("warnings", report_.warnings);
    field("memory") << dump(json_of(report_.memory));
    field("post_mortem") << dump(json_of(report_.post_mortem));
    field("full_gpu") << dump(json_of(report_.full_gpu));
    list("gpus", report_.gpus);
    list("processes", report_.processes);
    field("unlisted_processes") << report_.unlisted;
    list("folded", report_.folded);
    field("left_out") << report_.left_out;
    list("snapshots", report_.snapshots);
    field("totals") << dump(json_of(report_.totals));
    field("held") << dump(json_of(report_.held));
    field("most") << dump(json_of(report_.most));
    field("reserved") << dump(json_of(report_.reserved));
    list("sites", report_.sites);
    list("findings", report_.findings);
    list("explanations", report_.explanations);
    list("suppressed", report_.suppressed);
    out_ << "\n}\n";
  }

  void write_alone(const Finding& finding, const std::string& message) {
    Json json = json_of_finding(finding);
    for (const int process : finding.processes)
      json["pids"].push_back(report_.processes.at(process).pid);
    json["trace"] = report_.folders.front();
    json["message"] = message;
    out_ << dump(json) << '\n';
  }

 private:
  std::ostream& field(std::string_view name) { return out_ << ",\n  \"" << name << "\": "; }

  template <typename T>
  void list(std::string_view name, const std::vector<T>& items) {
    field(name) << '[';
    for (const T& item : items) {
      out_ << (&item == items.data() ? "\n    " : ",\n    ");
      element(item);
    }
    out_ << (items.empty() ? "]" : "\n  ]");
  }

  [[nodiscard]] Json blame(const std::optional<FrameId>& id) const {
    return id ? json_of(report_.frames.at(*id)) : Json();
  }

  template <typename T>
  void element(const T& item) {
    out_ << dump(json_of(item));
  }

  void element(const std::string& text) { out_ << dump(text); }

  void element(const Site& site) {
    Json groups = Json::array();
    for (const NameGroup& group : site.name_groups) {
      groups.push_back({{"pattern", group.pattern}, {"count", group.count}});
    }
    std::string text = dump({{"id", site.id},
                             {"kind", name_of(site.kind)},
                             {"count", site.amount.count},
                             {"bytes", site.amount.bytes},
                             {"held", json_of(site.held)},
                             {"before_teardown", json_of(site.before_teardown)},
                             {"exact", site.exact},
                             {"reserved", site.reserved},
                             {"pool", or_null(std::string(name_of(site.pool)))},
                             {"device", or_null(site.device)},
                             {"during", site.during},
                             {"processes", site.processes},
                             {"mapped_by", site.mapped_by},
                             {"names", site.names},
                             {"name_groups", groups},
                             {"blame", blame(site.blame)}});
    // Stacks are most of the output and share their frames, so each frame is serialized once.
    text.pop_back();
    text += R"(,"stack":[)";
    for (const FrameId id : site.stack) {
      if (frames_.at(id).empty()) frames_[id] = dump(json_of(report_.frames[id]));
      text.append(frames_[id]) += ',';
    }
    if (!site.stack.empty()) text.pop_back();
    out_ << text << "]}";
  }

  void element(const Explanation& explanation) {
    out_ << dump(
        {{"process", explanation.process},
         {"cause", name_of(explanation.cause)},
         {"bytes", explanation.bytes},
         {"kind",
          explanation.site || explanation.device ? Json(name_of(explanation.kind)) : Json()},
         {"device", or_null(explanation.site ? report_.sites.at(*explanation.site).device
                                             : explanation.device)},
         {"count", explanation.count},
         {"site", or_null(explanation.site)},
         {"blame", blame(explanation.blame)},
         {"library", or_null(explanation.library)},
         {"keeper", json_of(explanation.keeper)},
         {"when_full", explanation.when_full.empty() ? Json() : json_of(explanation.when_full)},
         {"evidence",
          explanation.ground.empty() ? Json::array() : Json::array({explanation.ground})},
         {"to_decide", or_null(explanation.to_decide)}});
  }

  void element(const Finding& finding) { out_ << dump(json_of_finding(finding)); }

  [[nodiscard]] Json json_of_finding(const Finding& finding) const {
    const auto if_step = [&](std::optional<double> amount) {
      return finding.callback.empty() ? or_null(amount) : Json();
    };
    return {{"reasons", names_of(finding.reasons)},
            {"kinds", names_of(finding.kinds)},
            {"sites", finding.sites},
            {"blame", blame(finding.blame)},
            {"bytes_per_second", or_null(finding.bytes_per_second)},
            {"resident_bytes_per_second", or_null(finding.resident_bytes_per_second)},
            {"count_per_second", or_null(finding.count_per_second)},
            {"bytes_per_step", if_step(finding.bytes_per_step)},
            {"count_per_step", if_step(finding.count_per_step)},
            {"callback", or_null(finding.callback)},
            {"bytes_per_call", or_null(finding.bytes_per_step)},
            {"count_per_call", or_null(finding.count_per_step)},
            {"seconds_to_limit", or_null(finding.seconds_to_limit)},
            {"limit", or_null(finding.limit)},
            {"grown", json_of(finding.grown)},
            {"pinned_bytes", finding.pinned_bytes},
            {"evidence", finding.evidence},
            {"lost", json_of(finding.lost)},
            {"left_behind", json_of(finding.left_behind)},
            {"removal", finding.removal},
            {"piled_bytes", finding.piled_bytes},
            {"collections", finding.collections},
            {"library", or_null(finding.gpu_pool != nullptr ? std::string(finding.gpu_pool->library)
                                                            : finding.library)},
            {"approximate", finding.approximate || finding.is_in_jit},
            {"during", finding.during},
            {"keeper", json_of(finding.keeper)},
            {"hint", finding.hint ? Json(name_of(*finding.hint)) : Json()},
            {"when_full", finding.when_full.empty() ? Json() : json_of(finding.when_full)},
            {"cycle_path", finding.cycle},
            {"unreferenced", finding.is_unreferenced},
            {"suspect", json_of(finding.suspect)},
            {"leaked_type", or_null(finding.leaked_type)},
            {"made_at", blame(finding.made_at)},
            {"recipients", json_of(finding.recipients)},
            {"test", or_null(finding.test)},
            {"processes", finding.processes},
            {"unlisted_processes", finding.unlisted},
            {"hosts", hosts_of(report_, finding.processes)},
            {"ray", ray_titles_of(report_, finding.processes)},
            {"ranks", finding.leaking_ranks},
            {"clean_ranks", finding.clean_ranks}};
  }

  const Report& report_;
  std::ostream& out_;
  std::vector<std::string> frames_;
};

}  // namespace

void render_json(const Report& report, std::ostream& out) { Writer(report, out).write(); }

void render_json(const Survey& survey, std::ostream& out) {
  Json growth = Json::array();
  for (const Increase& each : survey.growth) {
    Json names = Json::array();
    for (const NameGroup& group : each.names)
      names.push_back({{"pattern", group.pattern}, {"count", group.count}});
    growth.push_back({{"kind", name_of(each.kind)},
                      {"pids", each.pids},
                      {"count_per_second", each.count_per_second},
                      {"bytes_per_second", each.bytes_per_second},
                      {"held", survey.is_traced ? Json() : json_of(each.held)},
                      {"steady", each.is_steady},
                      {"rising_for", each.rising_for},
                      {"seconds_to_limit", or_null(each.seconds_to_limit)},
                      {"limit", or_null(each.limit)},
                      {"keeper", json_of(each.keeper)},
                      {"hint", each.hint ? Json(name_of(*each.hint)) : Json()},
                      {"names", names},
                      {"notes", each.notes}});
  }
  Json largest = Json::array();
  for (const LargeHolder& each : survey.largest)
    largest.push_back({{"pid", each.pid},
                       {"kind", name_of(each.kind)},
                       {"bytes", each.bytes},
                       {"keeper", json_of(each.keeper)}});
  Json lines = Json::array();
  for (const BusyLine& each : survey.lines)
    lines.push_back({{"pid", each.pid}, {"share", each.share}, {"frame", json_of(each.frame)}});
  Json processes = Json::array();
  for (const SurveyedProcess& each : survey.processes)
    processes.push_back({{"pid", each.pid},
                         {"command", each.command},
                         {"resident_bytes", each.resident_bytes},
                         {"ended", each.has_ended}});
  out << dump({{"schema", kSchema},
               {"traced", survey.is_traced},
               {"seconds", survey.seconds},
               {"resident_bytes_per_second", survey.resident_bytes_per_second},
               {"explained_bytes_per_second", survey.explained_bytes_per_second},
               {"growth", growth},
               {"largest", largest},
               {"lines", lines},
               {"processes", processes},
               {"warnings", survey.warnings}})
      << '\n';
}

void render_finding_json(const Report& report, size_t finding, const std::string& message,
                         std::ostream& out) {
  Writer(report, out).write_alone(report.findings.at(finding), message);
}

}  // namespace leakline
