// A child process that does all of our work on a job, while its parent only stands in for the job.
// However that work fails, by an exception, a crash or want of memory, the job runs on and keeps
// its status.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>

#include "report/base/files.h"

namespace leakline::cli {

struct JobEnd {
  int status = 0;             // as from wait
  int64_t highest_bytes = 0;  // the most memory that the job or any descendant had
};

class Observer {
 public:
  // The child's side.
  class Link {
   public:
    // Waits for the job's end, and meanwhile calls `on_snapshot` for each request for a snapshot.
    [[nodiscard]] JobEnd await_end(const std::function<void()>& on_snapshot) const;
    // As open_memory_of(). Under Yama only an ancestor of the process may, so the parent does it.
    [[nodiscard]] int open_memory(int pid) const;

    int orders;
    int requests;
  };

  // Runs `work` in a child. The caller has one thread, and has blocked every signal.
  explicit Observer(const std::function<int(const Link&)>& work) noexcept;

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Readable when serve() has something to do; -1 once the child has gone.
  [[nodiscard]] int descriptor() const { return requests_ ? requests_->get() : -1; }
  void serve();
  void request_snapshot() const;
  // For a caller that has waited for the child.
  void note_end(int status);

  // Tells the child of the job's end, and returns what `work` has returned.
  std::optional<int> finish(JobEnd end);
  // Empty unless the child could not start, or has ended without a result.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  struct Outcome;

  void start(const std::function<int(const Link&)>& work);

  pid_t pid_ = 0;  // 0 once it has been waited for
  std::shared_ptr<Outcome> outcome_;
  std::optional<Descriptor> orders_;
  std::optional<Descriptor> requests_;
  std::string failure_;
};

}  // namespace leakline::cli
