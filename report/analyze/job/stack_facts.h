// What the analysis needs to know of each stack. Only the user's own binaries are opened for this.
#pragma once

#include "report/knowledge/frames.h"
#include "report/symbolize/symbolizer.h"

namespace leakline {

// Identifies the line, or lines, that a stack is charged to.
using LineKey = uint64_t;

// On whose behalf anonymous memory was mapped.
struct Mapper {
  enum class Owner : uint8_t {
    user,     // one block of a size that the user's code chose
    library,  // a pool, out of which a library serves its own blocks
    runtime,  // the JVM's or Julia's heap
    driver,   // CUDA's, which may be pinned memory that is counted by itself
  } owner = Owner::user;
  std::string binary;
};

class StackFacts {
 public:
  StackFacts(const Stacks& stacks, Symbolizer& symbolizer);

  // The innermost frame of the user's that has a line, or else the innermost without one.
  [[nodiscard]] std::optional<FrameId> blame(uint32_t stack) const;

  // The blamed line together with the user's innermost managed line, since a native helper of the
  // user's may serve a leaking line and a healthy one. With no blame, the nearest telling frame.
  [[nodiscard]] LineKey line_key(uint32_t stack) const;

  // Equal for stacks that make one site. CPython takes another way through its own code once it has
  // specialised a call, and a compiler may copy a line's code.
  [[nodiscard]] uint64_t site_key(uint32_t stack, Kind kind) const;
  // Equal for stacks that differ only in the interpreter's own frames.
  [[nodiscard]] uint64_t program_key(uint32_t stack) const { return facts_[stack].folded; }

  // Equal for stacks that have the same frames of the user's.
  [[nodiscard]] uint64_t path_key(uint32_t stack) const { return facts_[stack].own_path; }
  // Of the user's outermost function in the thread or task; 0 if there is none.
  [[nodiscard]] uint64_t loop_key(uint32_t stack) const { return facts_[stack].loop; }
  // The highest Work that any of the stack's frames shows.
  [[nodiscard]] Work work(uint32_t stack) const { return facts_[stack].work; }
  // A library fits a model beneath the innermost line of the user's.
  [[nodiscard]] bool is_inside_fit(uint32_t stack) const { return facts_[stack].inside_fit; }

  // Whether the stack is in a task or a request that has no frame of the user's, though there is
  // such a frame further out.
  [[nodiscard]] bool is_librarys_task(uint32_t stack) const {
    return facts_[stack].task_is_new && facts_[stack].own != kNone;
  }

  // The sign of the stack's innermost frame that has one of `signs`.
  [[nodiscard]] Sign sign_in(uint32_t stack, std::initializer_list<Sign> signs) const;

  // An import, class loading or compilation, beneath any line of the user's.
  [[nodiscard]] bool is_loading_code(uint32_t stack) const { return facts_[stack].loading_code; }
  [[nodiscard]] bool has_python(uint32_t stack) const { return facts_[stack].has_python; }
  [[nodiscard]] bool starts_in_libc(uint32_t stack) const { return facts_[stack].starts_in_libc; }
  // Machine code that CPython's JIT wrote has called the interpreter.
  [[nodiscard]] bool is_in_python_jit(uint32_t stack) const { return facts_[stack].in_python_jit; }
  // The innermost managed frame is a library's.
  [[nodiscard]] bool is_in_managed_library(uint32_t stack) const;
  // The file and the line of that frame, whoever wrote it. The file is empty if there is none.
  [[nodiscard]] std::pair<std::string_view, uint64_t> managed_line(uint32_t stack) const;
  // The JVM's own heap, metaspace or compiler.
  [[nodiscard]] bool is_jvm_internal(uint32_t stack) const;
  // Whether the block is one that a collector frees with its object: a direct buffer's, or one that
  // Julia has taken for a large array or string.
  [[nodiscard]] bool is_storage_of_object(uint32_t stack) const;
  // The C++ library's emergency pool for exceptions, which no program can free.
  [[nodiscard]] bool is_cpp_library_startup(uint32_t stack) const;

  // The CUDA driver made the call, rather than some function of the program's that it called.
  [[nodiscard]] bool is_cuda_driver(uint32_t stack) const;

  [[nodiscard]] Mapper mapper_of(uint32_t stack) const;

 private:
  static constexpr FrameId kNone = UINT32_MAX;

  // Each covers the node and all its callers.
  struct Facts {
    uint64_t folded = 0;
    uint64_t own_path = 0;
    uint64_t loop = 0;
    FrameId own = kNone;
    FrameId own_without_line = kNone;
    FrameId own_managed = kNone;
    uint32_t managed_node = 0;
    uint32_t telling_node = 0;  // which stands for the line, if no frame is the user's
    Work work = Work::none;
    bool inside_fit = false;
    bool task_is_new = true;  // no frame of the user's has come since it started
    bool starts_in_libc = false;
    bool has_python = false;
    bool loading_code = false;
    bool in_python_jit = false;
  };

  Facts derive(uint32_t id);
  [[nodiscard]] const StackNode& caller_of_libc(uint32_t stack) const;
  [[nodiscard]] uint64_t key_of(FrameId frame) const;

  const Stacks& stacks_;
  Symbolizer& symbolizer_;
  std::vector<KnownFrame> known_;  // by source
  std::vector<Facts> facts_;
  mutable std::vector<uint64_t> frame_keys_;
};

// For each node, whether it or one of its callers has that sign.
std::vector<bool> stacks_under(const Stacks& stacks, Sign sign);

}  // namespace leakline
