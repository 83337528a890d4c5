// A running job's numbers for Prometheus. Of the report's findings it gives only those listed.
#pragma once

#include "report/model/report.h"

namespace leakline::cli {

std::string render_metrics(const Report& report, const std::vector<size_t>& findings);

// For node_exporter's folder of text files. Throws std::system_error.
void save_metrics(const Report& report, const std::vector<size_t>& findings,
                  const std::string& file);

}  // namespace leakline::cli
