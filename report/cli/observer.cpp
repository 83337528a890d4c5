#include "report/cli/observer.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "report/cli/log.h"
#include "report/cli/shared_with_children.h"
#include "report/keepers/process_memory.h"

namespace leakline::cli {

struct Observer::Outcome {
  std::optional<int> result;
  std::array<char, 512> failure{};
};

namespace {

// A message from the parent: how the job ended, or nothing to ask for a snapshot.
using Order = std::optional<JobEnd>;

// The answer to a request to open a file: an errno value, and a descriptor if that is 0.
struct OpenedFile {
  OpenedFile() = default;
  OpenedFile(const OpenedFile&) = delete;
  OpenedFile& operator=(const OpenedFile&) = delete;

  int error = 0;
  iovec data = {&error, sizeof error};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message = {.msg_iov = &data,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
};

// Returns the other end.
int connect_to(std::optional<Descriptor>& ours) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category());
  ours.emplace(ends[0]);
  return ends[1];
}

std::span<char> failure_for_parent;

// For an exception on any of the child's threads.
[[noreturn]] void tell_parent_and_exit() {
  try {
    if (std::current_exception()) std::rethrow_exception(std::current_exception());
  } catch (const std::exception& why) {
    std::string_view(describe_failure(why))
        .copy(failure_for_parent.data(), failure_for_parent.size() - 1);
  }
  _exit(1);
}

}  // namespace

JobEnd Observer::Link::await_end(const std::function<void()>& on_snapshot) const {
  for (Order order;;) {
    if (TEMP_FAILURE_RETRY(recv(orders, &order, sizeof order, 0)) != sizeof order) _exit(1);
    if (order) return *order;
    on_snapshot();
  }
}

int Observer::Link::open_memory(int pid) const {
  OpenedFile answer;
  if (send(requests, &pid, sizeof pid, 0) < 0 ||
      TEMP_FAILURE_RETRY(recvmsg(requests, &answer.message, MSG_CMSG_CLOEXEC)) <= 0)
    return -1;
  int file = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&answer.message))
    std::memcpy(&file, CMSG_DATA(rights), sizeof file);
  errno = answer.error != 0 ? answer.error : EMFILE;
  return file;
}

Observer::Observer(const std::function<int(const Link&)>& work) noexcept {
  try {
    start(work);
  } catch (const std::exception& why) {
    requests_.reset();
    failure_ = describe_failure(why);
  }
}

void Observer::start(const std::function<int(const Link&)>& work) {
  outcome_ = share_with_children<Outcome>();
  const Descriptor its_orders(connect_to(orders_));
  const Descriptor its_requests(connect_to(requests_));
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  pid_ = child;
  if (child > 0) return;
  orders_.reset();
  requests_.reset();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Each further arena would take 64 MiB of an address space that may have the job's limit.
  mallopt(M_ARENA_MAX, 1);
  failure_for_parent = outcome_->failure;
  std::set_terminate(tell_parent_and_exit);
  try {
    outcome_->result = work({its_orders.get(), its_requests.get()});
  } catch (...) {
    tell_parent_and_exit();
  }
  _exit(0);
}

void Observer::serve() {
  int pid = 0;
  if (TEMP_FAILURE_RETRY(recv(descriptor(), &pid, sizeof pid, 0)) != sizeof pid)
    return requests_.reset();
  OpenedFile answer;
  const Descriptor file(open_memory_of(pid));
  const int number = file.get();
  if (number < 0) {
    answer.error = errno;
    answer.message.msg_controllen = 0;
  } else {
    cmsghdr* rights = CMSG_FIRSTHDR(&answer.message);
    *rights = {CMSG_LEN(sizeof number), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  }
  sendmsg(descriptor(), &answer.message, 0);
}

void Observer::request_snapshot() const {
  const Order order;
  if (orders_) send(orders_->get(), &order, sizeof order, MSG_DONTWAIT);
}

void Observer::note_end(int status) {
  pid_ = 0;
  requests_.reset();
  if (outcome_->result) return;
  failure_ = outcome_->failure.data();
  if (failure_.empty())
    failure_ = WIFSIGNALED(status)
                   ? std::string("leakline's observer was ended by signal ") +
                         std::to_string(WTERMSIG(status))
                   : "leakline's observer exited " + std::to_string(WEXITSTATUS(status));
}

std::optional<int> Observer::finish(JobEnd end) {
  if (pid_ == 0) return std::nullopt;
  const Order order = end;
  TEMP_FAILURE_RETRY(send(orders_->get(), &order, sizeof order, 0));
  while (requests_) serve();
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  note_end(status);
  return outcome_->result;
}

}  // namespace leakline::cli
