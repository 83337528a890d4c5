#include "tests/corpus/stored.h"

#include <zlib.h>

#include "report/analyze/findings/findings.h"

namespace leakline::corpus {
namespace {

using Json = nlohmann::json;

// Each calls field(name, member) for the members that are stored.
template <class Field>
void visit(Series& it, Field field) {
  field("floors", it.floors), field("noise", it.noise);
}

template <class Field>
void visit(Activity& it, Field field) {
  field("loop", it.loop), field("line", it.line), field("work", it.work), field("units", it.units);
}

template <class Field>
void visit(Clock& it, Field field) {
  field("loop", it.loop), field("line", it.line), field("seconds", it.seconds),
      field("runs", it.runs);
}

template <class Field>
void visit(Line& it, Field field) {
  field("key", it.key), field("kind", it.kind), field("loop", it.loop), field("whole", it.whole);
  field("author", it.author), field("is_inside_fit", it.is_inside_fit);
  field("is_counted_first", it.is_counted_first), field("count", it.count);
  field("bytes", it.bytes), field("resident", it.resident), field("blocks", it.blocks);
  field("acquired", it.acquired), field("garbage", it.garbage);
}

template <class Field>
void visit(Life& it, Field field) {
  field("started", it.started), field("starts", it.starts), field("end", it.end);
  field("teardown", it.teardown), field("is_running", it.is_running);
  field("is_worker", it.is_worker), field("lines", it.lines), field("activities", it.activities);
  field("clocks", it.clocks), field("effort", it.effort), field("resident", it.resident),
      field("unused", it.unused);
  field("heap", it.heap), field("most_heap", it.most_heap);
}

template <class Field>
void visit(Run& it, Field field) {
  field("lives", it.recording), field("bounds", it.bounds), field("has_facts", it.has_facts);
}

template <class Value>
constexpr bool kIsRecord = requires(Value value) {
  corpus::visit(value, [](auto&&...) {});
};
template <class Value>
constexpr bool kIsListOfRecords = requires {
  requires kIsRecord<typename Value::value_type>;
};

// Five digits are more than any verdict needs, and take half the space.
Json short_number(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.5g", value);
  const double rounded = std::strtod(text.data(), nullptr);
  return rounded == std::floor(rounded) ? Json(static_cast<int64_t>(rounded)) : Json(rounded);
}

template <class Value>
Json write(Value& value) {
  Json json;
  if constexpr (kIsRecord<Value>) {
    visit(value, [&](const char* name, auto& member) { json[name] = write(member); });
  } else if constexpr (kIsListOfRecords<Value> || std::is_same_v<Value, Levels>) {
    json = Json::array();
    for (auto& each : value) json.push_back(write(each));
  } else if constexpr (std::is_same_v<Value, double>) {
    json = short_number(value);
  } else if constexpr (std::is_same_v<Value, std::optional<size_t>>) {
    if (value) json = *value;
  } else {
    json = value;
  }
  return json;
}

template <class Value>
void read(const Json& json, Value& value) {
  if constexpr (kIsRecord<Value>) {
    visit(value, [&](const char* name, auto& member) { read(json.at(name), member); });
  } else if constexpr (kIsListOfRecords<Value>) {
    for (const Json& each : json) read(each, value.emplace_back());
  } else if constexpr (std::is_same_v<Value, std::optional<size_t>>) {
    if (!json.is_null()) value = json.get<size_t>();
  } else {
    json.get_to(value);
  }
}

// No variation makes a finding of a line that came in two windows, or of a life with no other.
void drop_what_cannot_matter(Run& run) {
  const auto moves = [](const Levels& floors) {
    return std::set(floors.begin(), floors.end()).size() > 3;
  };
  for (Life& life : run.recording) {
    std::vector<Line> lines;
    std::map<size_t, size_t> places;
    for (size_t index = 0; index < life.lines.size(); ++index) {
      Line& line = life.lines[index];
      if (!moves(line.count.floors) && !moves(line.bytes.floors) && !moves(line.resident)) continue;
      if (line.whole && !places.contains(*line.whole)) continue;
      if (line.whole) line.whole = places[*line.whole];
      places[index] = lines.size();
      lines.push_back(std::move(line));
    }
    for (auto& [its_life, line, bound] : run.bounds) {
      if (&run.recording[its_life] == &life) line = places.at(line);
    }
    life.lines = std::move(lines);
    if (life.lines.empty()) life = {};
  }
}

}  // namespace

Run extract(const fs::path& trace) {
  Suppressions suppressions;
  suppressions.add_built_in();
  Binaries binaries(SearchPaths{});
  const Selection selection = {{trace}};
  const Job job(read_trace(selection), selection, suppressions, binaries);
  const Leaks leaks = find_leaks(job, {});
  Run run{leaks.timeline.recording};
  for (const Evidence& evidence : leaks.evidence) {
    if (evidence.growth && evidence.bound != Bound::unknown)
      run.bounds.emplace_back(evidence.growth->life, evidence.growth->line, evidence.bound);
  }
  run.has_facts = std::ranges::any_of(leaks.findings, [](const Finding& finding) {
    return finding.reasons.back() != Reason::growing;
  });
  drop_what_cannot_matter(run);
  return run;
}

Json json_of(const Run& run) {
  Run copy = run;
  return write(copy);
}

Run read_run(const fs::path& compressed) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(compressed.c_str(), "rb"),
                                                           gzclose);
  std::string text;
  std::array<char, 1 << 16> buffer{};
  for (int bytes = 0; (bytes = gzread(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), bytes);
  const Json json = Json::parse(text);
  Run run{.family = json.at("family"), .leaks = json.at("leaks"), .held_out = json.at("held_out")};
  read(json, run);
  return run;
}

}  // namespace leakline::corpus
