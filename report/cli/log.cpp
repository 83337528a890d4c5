#include "report/cli/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "report/base/printable.h"

namespace leakline::cli {
namespace {

void log(spdlog::level::level_enum level, std::string_view message) {
  spdlog::logger logger("leakline", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern(level == spdlog::level::info ? "%n: %v" : "%n: %l: %v");
  logger.log(level, printable(message));
}

}  // namespace

void log_note(std::string_view message) { log(spdlog::level::info, message); }
void log_warning(std::string_view message) { log(spdlog::level::warn, message); }
void log_error(std::string_view message) { log(spdlog::level::err, message); }

const char* describe_failure(const std::exception& why) {
  return dynamic_cast<const std::bad_alloc*>(&why) != nullptr ? "leakline ran out of memory"
                                                              : why.what();
}

}  // namespace leakline::cli
