#include "report/cli/verdict_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/base/files.h"
#include "report/base/usage_error.h"
#include "report/render/verdict.h"

namespace leakline::cli {

VerdictFile::VerdictFile(const std::string& path) : path_(path) {
  std::error_code ignored;
  if (fs::exists(path_, ignored) && !fs::is_regular_file(path_, ignored))
    throw UsageError("--summary-file " + path + ": it is not a regular file");
  try {
    write("leakline: the job has just started, and has no verdict yet\n");
  } catch (const std::system_error& why) {
    throw UsageError("--summary-file " + path + ": " + why.code().message());
  }
}

void VerdictFile::publish(const Report& report) const { write(render_verdict(report)); }

void VerdictFile::write(std::string text) const {
  const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666));
  const int error = errno;
  struct stat status {};
  const auto size = static_cast<off_t>(text.size());
  // One write covers all of the old text, so that a kill at any moment leaves one whole verdict.
  if (fstat(file.get(), &status) == 0 && status.st_size > size)
    text.resize(std::min<size_t>(status.st_size, kLongestVerdict), '\n');
  if (file.get() < 0 || pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text) ||
      ftruncate(file.get(), size) != 0)
    throw std::system_error(file.get() < 0 ? error : errno, std::generic_category(),
                            "cannot write " + path_);
}

}  // namespace leakline::cli
