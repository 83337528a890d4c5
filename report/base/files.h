// Reading and writing the files of a trace folder, which anyone may have tampered with.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace leakline {

namespace fs = std::filesystem;

// The message says why, and leaves naming the file to the caller.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline std::string cannot_read(const fs::path& path, const std::exception& why) {
  return "cannot read " + path.string() + ": " + why.what();
}

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

// Throws Unreadable for anything but a regular file within the size limit, such as a FIFO.
std::string read_regular_file(const fs::path& path, size_t most = SIZE_MAX);

// The file appears whole or not at all, for its owner alone, and never in another's place unless
// `replace` says so. Throws std::system_error.
void write_whole_file(const fs::path& path, std::string_view bytes, bool replace = false);

}  // namespace leakline
