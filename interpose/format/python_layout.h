// Where CPython 3.8 to 3.15 keep what we read, as offsets in bytes.
#pragma once

#include <cstddef>

namespace leakline::python {

struct Layout {
  int minor;
  bool free_threaded;

  size_t runtime_finalizing;
  size_t collecting;  // in the interpreter's state; 0 if it has to be searched for

  size_t thread_frame;   // 0 where the frame is reached through the C frame
  size_t thread_cframe;  // 0 where there are no C frames
  size_t cframe_frame;
  size_t cframe_previous;

  size_t frame_previous;
  size_t frame_code;
  size_t frame_position;
  size_t frame_locals;
  size_t frame_entry;      // 3.11: is_entry. Later: the owner.
  size_t frame_code_copy;  // free-threaded builds copy bytecode per thread

  size_t code_file;
  size_t code_name;
  size_t code_first_line;
  size_t code_lines;
  size_t code_bytecode;
  size_t code_copies;

  size_t object_type = 8;
  size_t type_name = 24;
  size_t bytes_size = 16;
  size_t bytes_data = 32;
  size_t string_length = 16;
  size_t string_state = 32;
  size_t ascii_size = 48;
  size_t compact_size = 72;

  [[nodiscard]] size_t type_dealloc() const { return type_name + 24; }
};

}  // namespace leakline::python
