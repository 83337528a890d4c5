// Serves a running job's metrics and its heap profile over HTTP. A request only reads what the last
// round has stored, so no client can make us work harder.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <string>

struct mg_connection;
struct mg_context;

namespace leakline::cli {

// From [HOST:]PORT. Throws UsageError.
std::string address_to_listen_on(const std::string& text);

class Endpoint {
 public:
  // It starts threads. One of them calls `ask_for_round` when a profile is wanted and there is
  // none. Throws std::runtime_error.
  Endpoint(const std::string& address, std::function<void()> ask_for_round);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  void set_metrics(std::string text);
  // A profile needs stacks, so rounds make one only while someone has lately asked.
  [[nodiscard]] bool wants_profile();
  void set_profile(std::string bytes);

 private:
  using Clock = std::chrono::steady_clock;

  int answer(mg_connection* connection);
  // Null if no round has made one in time.
  std::shared_ptr<const std::string> await_profile();

  std::function<void()> ask_for_round_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string metrics_;
  std::shared_ptr<const std::string> profile_;
  Clock::time_point wanted_until_;
  bool is_closing_ = false;
  mg_context* server_ = nullptr;
};

}  // namespace leakline::cli
