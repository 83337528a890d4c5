#include "report/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "interpose/format/terms.h"

namespace leakline {

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

std::string read_regular_file(const fs::path& path, size_t most) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw Unreadable(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) throw Unreadable("it is not a regular file");
  if (std::min<size_t>(status.st_size, most) > format::kMaxFileBytes)
    throw Unreadable("it is larger than 4 GiB");
  // To the very end, since a running process's ledger grows while we read.
  constexpr size_t kSlack = 4096;
  std::string bytes;
  size_t size = 0;
  for (ssize_t got = 1; got > 0 && size < std::min(most, format::kMaxFileBytes); size += got) {
    bytes.resize(std::min(most, std::max<size_t>(status.st_size, size) + kSlack));
    got = read(file.get(), bytes.data() + size, bytes.size() - size);
    if (got < 0) throw Unreadable(std::strerror(errno));
  }
  bytes.resize(size);
  return bytes;
}

void write_whole_file(const fs::path& path, std::string_view bytes, bool replace) {
  std::string draft = path.parent_path() / ".draft-XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  bool written = file.get() >= 0;
  while (written && !bytes.empty()) {
    const ssize_t wrote = write(file.get(), bytes.data(), bytes.size());
    written = wrote > 0;
    if (written) bytes.remove_prefix(wrote);
  }
  struct stat status {};
  if (written && !replace && lstat(path.c_str(), &status) == 0) {
    written = false;
    errno = EEXIST;
  }
  if (written && rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(draft.c_str());
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

}  // namespace leakline
