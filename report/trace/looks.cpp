#include "report/trace/looks.h"

#include <nlohmann/json.hpp>

#include "report/trace/folder.h"

namespace leakline {
namespace {

using nlohmann::json;

constexpr std::string_view kLookSuffix = ".keepers";

template <class Value>
void store_if_set(json& into, const char* name, const std::optional<Value>& value) {
  if (value) into[name] = *value;
}

template <class Value>
std::optional<Value> load_if_set(const json& from, const char* name) {
  return from.contains(name) ? std::optional(from.at(name).get<Value>()) : std::nullopt;
}

json stored_line(const Frame& frame) {
  return {{"function", frame.function},
          {"file", frame.file},
          {"line", frame.line},
          {"native", frame.language == Language::native},
          {"own", frame.own}};
}

Frame loaded_line(const json& stored) {
  return {.function = stored.at("function"),
          .file = stored.at("file"),
          .line = stored.at("line"),
          .language = stored.at("native") ? Language::native : Language::python,
          .own = stored.at("own")};
}

json stored_keeper(const Keeper& keeper) {
  json stored = {{"path", keeper.path}, {"type", keeper.type}, {"certain", keeper.certain}};
  stored["copies"] = keeper.copies;
  for (const Keeper& other : keeper.others) stored["others"].push_back(stored_keeper(other));
  store_if_set(stored, "length", keeper.length);
  store_if_set(stored, "bound", keeper.bound);
  if (const auto& frame = keeper.grown_at) {
    stored["grown_at"] = stored_line(*frame);
    stored["grown_at"]["observed"] = keeper.is_growth_observed;
  }
  return stored;
}

Keeper loaded_keeper(const json& stored) {
  Keeper keeper{stored.at("path"), stored.at("type"), load_if_set<int64_t>(stored, "length"),
                load_if_set<int64_t>(stored, "bound"), stored.at("certain")};
  if (keeper.path.empty()) throw Unreadable("a keeper has no path");
  keeper.copies = stored.value("copies", int64_t{1});
  if (const auto frame = stored.find("grown_at"); frame != stored.end()) {
    keeper.grown_at = loaded_line(*frame);
    keeper.is_growth_observed = frame->value("observed", false);
  }
  return keeper;
}

json stored_sighting(const Sighting& sighting) {
  json stored = {{"cells", sighting.cells},
                 {"count", sighting.held.count},
                 {"bytes", sighting.held.bytes},
                 {"cycle", sighting.cycle},
                 {"unreferenced", sighting.is_unreferenced},
                 {"filler", sighting.filler},
                 {"library_state", sighting.library_state},
                 {"type", sighting.type},
                 {"type_file", sighting.type_file},
                 {"hidden_cycle", sighting.is_in_hidden_cycle},
                 {"in_variable", sighting.was_in_variable},
                 {"returned", sighting.is_returned}};
  for (const Recipient& each : sighting.recipients)
    stored["recipients"].push_back(
        {{"line", stored_line(each.line)}, {"callee", each.callee}, {"file", each.file}});
  if (sighting.keeper) stored["keeper"] = stored_keeper(*sighting.keeper);
  if (sighting.hint) stored["hint"] = name_of(*sighting.hint);
  if (sighting.reachable)
    stored.update({{"reachable", *sighting.reachable},
                   {"awaits_finalizer", sighting.awaits_finalizer},
                   {"settled", sighting.is_settled},
                   {"keeper_level", sighting.is_keeper_level}});
  store_if_set(stored, "watch", sighting.watch);
  return stored;
}

Sighting loaded_sighting(const json& stored) {
  Sighting sighting{.cells = stored.at("cells"),
                    .held = {stored.at("count"), stored.at("bytes")},
                    .watch = load_if_set<size_t>(stored, "watch"),
                    .cycle = stored.at("cycle"),
                    .is_unreferenced = stored.at("unreferenced"),
                    .reachable = load_if_set<double>(stored, "reachable"),
                    .awaits_finalizer = stored.value("awaits_finalizer", 0.0),
                    .is_settled = stored.value("settled", false),
                    .is_keeper_level = stored.value("keeper_level", false),
                    .filler = stored.value("filler", Ref{0}),
                    .library_state = stored.value("library_state", ""),
                    .type = stored.value("type", ""),
                    .type_file = stored.value("type_file", ""),
                    .is_in_hidden_cycle = stored.value("hidden_cycle", false),
                    .was_in_variable = stored.value("in_variable", false),
                    .is_returned = stored.value("returned", false)};
  for (const json& each : stored.value("recipients", json::array()))
    sighting.recipients.push_back(
        {loaded_line(each.at("line")), each.at("callee"), each.at("file")});
  if (const auto keeper = stored.find("keeper"); keeper != stored.end()) {
    sighting.keeper = loaded_keeper(*keeper);
    for (size_t index = 0; keeper->contains("others") && index < keeper->at("others").size();
         ++index)
      sighting.keeper->others.push_back(loaded_keeper(keeper->at("others").at(index)));
  }
  sighting.hint =
      find_hint([&](const HintRow& row) { return row.name == stored.value("hint", ""); });
  return sighting;
}

}  // namespace

void save_look(const fs::path& folder, uint64_t job, const Look& look) {
  json stored = {{"process", look.process},
                 {"unix_ns", look.unix_ns},
                 {"obstacle", look.obstacle},
                 {"sightings", json::array()},
                 {"notebook", json::object()},
                 {"python", look.python},
                 {"collected_types", look.collected_types}};
  for (const Sighting& sighting : look.sightings)
    stored["sightings"].push_back(stored_sighting(sighting));
  for (const auto& [file, cell] : look.notebook)
    stored["notebook"][file] = {{"number", cell.number}, {"lines", cell.lines}};
  const std::string name = std::to_string(look.process) + '-' + std::to_string(look.unix_ns);
  write_whole_file(folder / name_for_job(name, job, kLookSuffix),
                   stored.dump(-1, ' ', false, json::error_handler_t::replace));
}

Look parse_look(std::string_view text) {
  const json stored = json::parse(text);
  Look look{stored.at("process"), stored.at("unix_ns"), stored.at("obstacle")};
  for (const json& sighting : stored.at("sightings"))
    look.sightings.push_back(loaded_sighting(sighting));
  for (const auto& [file, cell] : stored.at("notebook").items())
    look.notebook[file] = {cell.at("number"), cell.at("lines")};
  look.python = stored.value("python", "");
  look.collected_types = stored.value("collected_types", std::set<std::string>());
  return look;
}

void read_looks(const fs::path& folder, const JobFilter& jobs, std::vector<Look>& looks,
                std::vector<std::string>& problems) {
  read_each(folder, kLookSuffix, jobs, problems,
            [&](const std::string& text) { looks.push_back(parse_look(text)); });
  std::ranges::stable_sort(looks, {}, &Look::unix_ns);
}

}  // namespace leakline
