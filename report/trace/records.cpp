#include "report/trace/records.h"

#include <cmath>

namespace leakline {

std::string_view take_string(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  return text;
}

constexpr int64_t kLargestAmount = int64_t{1} << 52;

float plausible(float value) {
  return std::isfinite(value) ? std::clamp(value, 0.0F, float{kLargestAmount}) : 0;
}
int64_t plausible(int64_t value) { return std::clamp<int64_t>(value, 0, kLargestAmount); }

// A live cell's two halves are read at slightly different times, so it can be a little negative.
bool is_plausible(Amount amount) {
  constexpr int64_t kLargestCount = int64_t{1} << 40;
  return amount.count > -1024 && amount.count < kLargestCount && amount.bytes > -kLargestCount &&
         amount.bytes < kLargestAmount;
}

std::vector<std::string> split_at_nuls(std::string_view bytes) {
  std::vector<std::string> words;
  while (!bytes.empty()) words.emplace_back(take_string(bytes));
  return words;
}

uint32_t check_magic_and_version(std::string_view bytes, const format::Magic& magic,
                                 std::string_view what) {
  const std::string_view expected(magic.data(), magic.size());
  if (bytes.size() < magic.size() + sizeof format::kVersion &&
      expected.starts_with(bytes.substr(0, magic.size()))) {
    throw Unreadable("it is truncated");
  }
  if (!bytes.starts_with(expected)) throw Unreadable("it is not a leakline " + std::string(what));
  const auto version = read_as<uint32_t>(bytes, magic.size());
  if (version == 0) throw Unreadable("its header is damaged");
  if (version > format::kVersion) {
    throw Unreadable("it has the newer format " + std::to_string(version) +
                     "; upgrade leakline to read it");
  }
  return version;
}

std::optional<Resource> parse_resource(std::string_view record) {
  using format::Role;
  const auto stored = read_as<format::Resource>(record);
  const auto role = static_cast<Role>(stored.head.subtype);
  if (role >= Role::first_unknown) return std::nullopt;
  record.remove_prefix(std::min(record.size(), sizeof stored));
  Resource resource{.role = role,
                    .flags = stored.head.flags,
                    .cell = stored.cell,
                    .name = std::string(take_string(record).substr(0, format::kMaxName)),
                    .tick = stored.tick,
                    .number = stored.number};
  if (role == Role::launch || role == Role::death) {
    resource.killing_signal = static_cast<int>(stored.killing_signal);
    resource.command_hash = stored.command_hash;
  } else if (role == Role::child) {
    resource.was_launched = stored.launch != 0;
  } else {
    resource.bytes = plausible(stored.bytes);
    resource.device = stored.device;
    resource.inode = stored.inode;
    resource.creator_process = stored.creator_process;
    resource.creator_cell = stored.creator_cell;
  }
  return resource;
}

// A snapshot has no use for the fields of launches and children.
std::string serialize_resource(const Resource& resource) {
  format::Resource stored{};
  stored.head = {.lines = static_cast<uint16_t>(2 + resource.name.size() / format::kLine),
                 .type = format::Type::resource,
                 .subtype = static_cast<uint8_t>(resource.role),
                 .flags = resource.flags};
  stored.cell = resource.cell;
  stored.number = resource.number;
  stored.bytes = resource.bytes;
  stored.device = resource.device;
  stored.inode = resource.inode;
  stored.creator_process = resource.creator_process;
  stored.creator_cell = resource.creator_cell;
  stored.tick = resource.tick;
  std::string bytes = std::string(bytes_of(stored)) + resource.name;
  bytes.resize(stored.head.lines * format::kLine);
  return bytes;
}

}  // namespace leakline
