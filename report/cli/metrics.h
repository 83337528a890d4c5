// A running job's numbers for Prometheus, in a file and over HTTP.
#pragma once

#include <memory>

#include "report/model/report.h"

namespace prometheus {
class Exposer;
}

namespace leakline::cli {

// From [HOST:]PORT. Throws UsageError.
std::string address_to_listen_on(const std::string& text);

class Metrics {
 public:
  // An empty path asks for no file.
  explicit Metrics(std::string file);
  ~Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;

  // It starts threads. Throws std::runtime_error.
  void listen(const std::string& address);
  // Of the report's findings it gives only those that are listed. Throws std::system_error.
  void publish(const Report& report, const std::vector<size_t>& findings);

 private:
  class Latest;

  std::string file_;
  std::shared_ptr<Latest> latest_;
  std::unique_ptr<prometheus::Exposer> server_;
};

}  // namespace leakline::cli
