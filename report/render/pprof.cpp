#include "report/render/pprof.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <protozero/pbf_writer.hpp>
#include <sstream>
#include <stdexcept>
#include <unordered_map>

#include "report/base/printable.h"
#include "report/render/describe.h"

namespace leakline {
namespace {

using protozero::pbf_writer;

// Field numbers of profile.proto, by message.
namespace profile {
enum : uint8_t {
  sample_type = 1,
  sample,
  mapping,
  location,
  function,
  string_table,
  time_nanos = 9,
  duration_nanos,
  period_type,
  period,
  default_sample_type = 14
};
}
namespace value_type {
enum : uint8_t { type = 1, unit };
}
namespace sample {
enum : uint8_t { location_id = 1, value, label };
}
namespace label {
enum : uint8_t { key = 1, text };
}
namespace mapping {
enum : uint8_t { id = 1, has_functions = 7, has_filenames, has_line_numbers };
}
namespace location {
enum : uint8_t { id = 1, mapping_id, line = 4 };
}
namespace line {
enum : uint8_t { function_id = 1, number };
}
namespace function {
enum : uint8_t { id = 1, name, filename = 4 };
}

void write_gzip(std::string_view data, std::ostream& out) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr size_t kStep = 1 << 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::runtime_error("cannot compress the profile: out of memory");
  }
  std::vector<char> block(kStep);
  for (int status = Z_OK; status == Z_OK;) {
    const size_t offered = std::min(data.size(), kStep);
    stream.next_in = reinterpret_cast<const Bytef*>(data.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = kStep;
    status = deflate(&stream, offered == data.size() ? Z_FINISH : Z_NO_FLUSH);
    data.remove_prefix(offered - stream.avail_in);
    out.write(block.data(), static_cast<std::streamsize>(kStep - stream.avail_out));
  }
  deflateEnd(&stream);
}

class Profile {
 public:
  Profile(const Report& report, bool is_live)
      : report_(report), is_live_(is_live), locations_(report.frames.size()) {
    intern("");
    add_header();
    Totals rest = report.totals;
    for (const Kind kind : kKinds) {
      if (is_live) rest[index_of(kind)] = shown_total(report, kind);
    }
    for (const Site& site : report.sites) {
      const Amount amount = is_live ? shown_amount(report, site) : site.before_teardown;
      if (is_live && (site.reserved || amount.empty())) continue;
      add_sample(site.kind, amount, stack_of(site), is_live ? rank_of(site) : std::nullopt);
      rest[index_of(site.kind)] += -(is_live ? amount : site.amount);
    }
    // The report may list only the largest sites, while its totals cover them all.
    for (const Kind kind : kKinds) {
      const Amount amount = rest[index_of(kind)];
      if (!amount.empty()) add_sample(kind, amount, {add_location("[other sites]", "", 0)}, {});
    }
    for (const std::string* text : strings_) writer_.add_string(profile::string_table, *text);
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  int64_t intern(const std::string& text) {
    const auto [entry, added] = indexes_.try_emplace(text, static_cast<int64_t>(strings_.size()));
    if (added) strings_.push_back(&entry->first);
    return entry->second;
  }

  [[nodiscard]] std::string type_name(Kind kind, bool bytes) const {
    if (is_live_ && kind == Kind::heap) return bytes ? "inuse_space" : "inuse_objects";
    return std::string(name_of(kind)) + (bytes ? "_bytes" : "_count");
  }

  std::vector<uint64_t> stack_of(const Site& site) {
    std::vector<uint64_t> stack;
    auto next = site.stack.begin();
    if (const auto blamed = std::ranges::find(site.stack, site.blame);
        is_live_ && blamed != site.stack.end()) {
      const Frame& line = report_.frames.at(*blamed);
      uint64_t& location = blamed_lines_[*blamed];
      if (location == 0)
        location = add_location(describe_frame(line), printable(line.file), line.line);
      stack.push_back(location);
      next = blamed + 1;
    }
    for (; next != site.stack.end(); ++next) stack.push_back(location_of(*next));
    if (stack.empty())
      stack.push_back(add_location(is_live_ ? "[native libraries]" : "[no stack]", "", 0));
    return stack;
  }

  // A site's amount is not split by process, so one that several ranks share has no rank.
  [[nodiscard]] std::optional<int> rank_of(const Site& site) const {
    const auto rank = [&](int process) { return report_.processes.at(process).rank; };
    const bool has_one = !site.processes.empty() && report_.unlisted == 0 &&
                         std::ranges::count(site.processes, rank(site.processes.front()), rank) ==
                             std::ssize(site.processes);
    return has_one ? rank(site.processes.front()) : std::nullopt;
  }

  void add_time_and_period() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    writer_.add_int64(profile::time_nanos, std::chrono::nanoseconds(now).count());
    writer_.add_int64(profile::period, 1);
    pbf_writer message(writer_, profile::period_type);
    message.add_int64(value_type::type, intern("space"));
    message.add_int64(value_type::unit, intern("bytes"));
  }

  void add_header() {
    for (const Kind kind : kKinds) {
      for (const bool bytes : {false, true}) {
        pbf_writer message(writer_, profile::sample_type);
        message.add_int64(value_type::type, intern(type_name(kind, bytes)));
        message.add_int64(value_type::unit, intern(bytes ? "bytes" : "count"));
      }
    }
    const Kind kind = leading_kind(report_);
    writer_.add_int64(profile::default_sample_type,
                      intern(type_name(kind, weighed_in_bytes(kind))));
    if (is_live_) {
      add_time_and_period();
    } else if (report_.seconds > 0 && report_.seconds < 9e9) {
      writer_.add_int64(profile::duration_nanos, static_cast<int64_t>(report_.seconds * 1e9));
    }
    // One mapping that says it is symbolized stops pprof from looking for binaries.
    pbf_writer message(writer_, profile::mapping);
    message.add_uint64(mapping::id, 1);
    for (const auto field :
         {mapping::has_functions, mapping::has_filenames, mapping::has_line_numbers}) {
      message.add_bool(field, true);
    }
  }

  uint64_t add_location(const std::string& name, const std::string& file, int number) {
    const uint64_t id = ++last_id_;
    {
      // With no system name pprof leaves the name alone; it would strip <module> as a template.
      pbf_writer message(writer_, profile::function);
      message.add_uint64(function::id, id);
      message.add_int64(function::name, intern(name));
      message.add_int64(function::filename, intern(file));
    }
    pbf_writer message(writer_, profile::location);
    message.add_uint64(location::id, id);
    message.add_uint64(location::mapping_id, 1);
    pbf_writer place(message, location::line);
    place.add_uint64(line::function_id, id);
    place.add_int64(line::number, number);
    return id;
  }

  uint64_t location_of(FrameId id) {
    if (locations_.at(id) == 0) {
      const Frame& frame = report_.frames[id];
      locations_[id] = add_location(frame_name(frame), printable(frame.file), frame.line);
    }
    return locations_[id];
  }

  void add_sample(Kind kind, Amount amount, const std::vector<uint64_t>& stack,
                  std::optional<int> rank) {
    std::array<int64_t, 2 * kKindCount> values{};
    values[2 * index_of(kind)] = amount.count;
    values[2 * index_of(kind) + 1] = amount.bytes;
    pbf_writer message(writer_, profile::sample);
    message.add_packed_uint64(sample::location_id, stack.begin(), stack.end());
    message.add_packed_int64(sample::value, values.begin(), values.end());
    if (!rank) return;
    pbf_writer tag(message, sample::label);
    tag.add_int64(label::key, intern("rank"));
    tag.add_int64(label::text, intern(std::to_string(*rank)));
  }

  const Report& report_;
  bool is_live_;
  std::string bytes_;
  pbf_writer writer_{bytes_};
  std::unordered_map<std::string, int64_t> indexes_;
  std::vector<const std::string*> strings_;
  std::vector<uint64_t> locations_;  // by frame; 0 until it is written
  std::unordered_map<FrameId, uint64_t> blamed_lines_;
  uint64_t last_id_ = 0;
};

}  // namespace

void render_pprof(const Report& report, std::ostream& out) {
  write_gzip(Profile(report, false).bytes(), out);
}

std::string render_live_pprof(const Report& report) {
  std::ostringstream out;
  write_gzip(Profile(report, true).bytes(), out);
  return std::move(out).str();
}

}  // namespace leakline
