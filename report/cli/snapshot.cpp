#include <ostream>

#include "report/base/printable.h"
#include "report/base/shell.h"
#include "report/cli/session.h"
#include "report/trace/writers.h"

namespace leakline::cli {

int snapshot(const std::string& target) {
  const fs::path folder = resolve_target(target);
  const int number = save_snapshot(folder);
  write_output("", [&](std::ostream& out) {
    out << "snapshot " << number << " saved; for the stacks: leakline report "
        << printable(shell_quoted(folder.native())) << " --at " << number << '\n';
  });
  return 0;
}

}  // namespace leakline::cli
