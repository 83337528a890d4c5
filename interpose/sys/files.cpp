#include "interpose/sys/files.h"

#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "interpose/format/settings.h"

namespace leakline::sys {

int File::append(const void* data, size_t bytes) const {
  struct stat status {};
  if (!status_of(fd_, status)) return EBADF;
  if (status.st_size + bytes > soft_limit(RLIMIT_FSIZE)) return EFBIG;
  for (size_t done = 0; done < bytes;) {
    const long wrote = call(SYS_write, fd_, static_cast<const char*>(data) + done, bytes - done);
    if (wrote <= 0) return wrote == 0 ? ENOSPC : static_cast<int>(-wrote);
    done += wrote;
  }
  return 0;
}

int File::reserve(size_t begin, size_t end) const {
  if (end > soft_limit(RLIMIT_FSIZE)) return EFBIG;
  const long result = call(SYS_fallocate, fd_, 0, begin, end - begin);
  if (result != -EOPNOTSUPP) return static_cast<int>(-result);
  // Appending cannot overwrite what another thread has stored meanwhile.
  static constexpr std::array<char, arch::kPage> kZeros{};
  call(SYS_fcntl, fd_, F_SETFL, O_APPEND);
  for (struct stat status{}; status_of(fd_, status) && static_cast<size_t>(status.st_size) < end;) {
    if (const int error = append(kZeros.data(), kZeros.size())) return error;
  }
  return 0;
}

std::optional<uint64_t> number_after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  text = skip_blanks(from(text, at + label.size()));
  return format::take_number(text);
}

std::optional<uint64_t> read_number(const char* path) {
  Text<32> text;
  read_file(path, text);
  return number_after(text, "");
}

void make_absolute(std::string_view path, Path& result) {
  result.resize(0);
  if (!path.starts_with('/')) {
    result.fill([](char* into, size_t room) { return call(SYS_getcwd, into, room) - 1; });
    if (!result.view().ends_with('/')) result << '/';
    while (path.starts_with("./")) path.remove_prefix(2);
  }
  result << path;
}

void make_absolute(int folder, std::string_view path, Path& result) {
  if (path.starts_with('/') || folder == AT_FDCWD) return make_absolute(path, result);
  read_link(Text<48>("/proc/thread-self/fd/", folder).c_str(), result);
  result << '/' << path;
}

MapsEntry parse_maps_line(std::string_view line) {
  MapsEntry entry{};
  entry.span.begin = parse_hex(take_field(line, '-'));
  entry.span.end = parse_hex(take_field(line, ' '));
  const std::string_view permissions = take_field(line, ' ');
  entry.readable = contains(permissions, "r");
  entry.writable = contains(permissions, "w");
  entry.shared = contains(permissions, "s");
  take_field(line, ' ');
  const uint64_t major = parse_hex(take_field(line, ':'));
  entry.device = makedev(major, parse_hex(take_field(line, ' ')));
  entry.inode = format::take_number(line).value_or(0);
  entry.name = skip_blanks(line);
  return entry;
}

}  // namespace leakline::sys
