// A notebook's cells run under made-up file names. Only the kernel knows their numbers and text.
#pragma once

#include "report/keepers/python/objects.h"
#include "report/trace/looks.h"
#include "report/trace/stacks.h"

namespace leakline {

// Empty unless the process runs IPython.
std::map<std::string, NotebookCell> read_notebook(ProcessMemory& memory, PythonObjects& python,
                                                  const Stacks& stacks);

}  // namespace leakline
