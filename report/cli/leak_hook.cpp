#include "report/cli/leak_hook.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <memory>

#include "report/cli/log.h"

namespace leakline::cli {
namespace {

constexpr int kGraceMs = 5000;
constexpr size_t kMostRunning = 16;
constexpr int kLifeline = 3;
// The hook's output goes to stderr, since standard output belongs to the job.
constexpr const char* kWrapper =
    R"(/bin/sh -c "$0" >&2 3>&- || echo "leakline: warning: the command of --on-leak exited $?" >&2)";

}  // namespace

LeakHook::LeakHook(std::string command) : command_(std::move(command)) {
  for (char** entry = environ; *entry != nullptr; ++entry) environment_.emplace_back(*entry);
}

bool LeakHook::Running::ends_within(int milliseconds) const {
  pollfd end = {lifeline.get(), POLLIN, 0};
  if (poll(&end, 1, milliseconds) <= 0) return false;
  waitpid(group, nullptr, WNOHANG);
  return true;
}

LeakHook::~LeakHook() {
  int patience = kGraceMs;
  for (const Running& command : running_) {
    if (command.ends_within(patience)) continue;
    patience = 0;
    kill(-command.group, SIGKILL);
    log_warning("the command of --on-leak was still running after the job, and was killed");
  }
}

void LeakHook::run(const std::string& input) {
  const auto fail = [](int error) {
    throw std::system_error(error, std::generic_category(), "cannot run the command of --on-leak");
  };
  running_.remove_if([](const Running& command) { return command.ends_within(0); });
  if (running_.size() == kMostRunning) fail(EAGAIN);
  // A pipe would block us if the command did not read it.
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fputs(input.c_str(), file.get()) < 0 ||
      std::fseek(file.get(), 0, SEEK_SET) != 0)
    fail(errno);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(errno);
  const Descriptor its_end(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, fileno(file.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, its_end.get(), kLifeline);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<char*> variables;
  variables.reserve(environment_.size() + 1);
  for (std::string& entry : environment_) variables.push_back(entry.data());
  variables.push_back(nullptr);
  const std::array<const char*, 5> words = {"sh", "-c", kWrapper, command_.c_str(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/bin/sh", &files, &attributes,
                                const_cast<char**>(words.data()), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    close(ends[0]);
    fail(error);
  }
  running_.emplace_back(pid, ends[0]);
}

}  // namespace leakline::cli
