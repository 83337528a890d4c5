#include "report/cli/endpoint.h"

#include <civetweb.h>

#include <array>
#include <utility>

#include "interpose/format/settings.h"
#include "report/base/printable.h"
#include "report/base/usage_error.h"

namespace leakline::cli {
namespace {

int send_body(mg_connection* connection, const char* type, std::string_view body) {
  mg_send_http_ok(connection, type, static_cast<long long>(body.size()));
  if (std::string_view(mg_get_request_info(connection)->request_method) != "HEAD")
    mg_write(connection, body.data(), body.size());
  return 200;
}

int send_error(mg_connection* connection, int status, const char* text) {
  mg_send_http_error(connection, status, "%s\n", text);
  return status;
}

}  // namespace

std::string address_to_listen_on(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const auto port = format::parse_number(text.substr(colon + 1));
  if (!port || *port == 0 || *port > UINT16_MAX || host.find_first_of(", ") != std::string::npos)
    throw UsageError("--listen " + printable(text) +
                     ": expected [HOST:]PORT, with a port from 1 to 65535");
  return (host.empty() || host == "localhost" ? "127.0.0.1" : host) + ':' + std::to_string(*port);
}

Endpoint::Endpoint(const std::string& address, std::function<void()> ask_for_round)
    : ask_for_round_(std::move(ask_for_round)) {
  mg_callbacks callbacks{};
  callbacks.begin_request = [](mg_connection* connection) {
    return static_cast<Endpoint*>(mg_get_request_info(connection)->user_data)->answer(connection);
  };
  std::array<const char*, 5> options = {"listening_ports", address.c_str(), "num_threads", "3"};
  server_ = mg_start(&callbacks, this, options.data());
  if (server_ == nullptr)
    throw std::runtime_error("cannot listen on " + address +
                             ": the port is taken, or the address is not this machine's");
}

Endpoint::~Endpoint() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  mg_stop(server_);
}

void Endpoint::set_metrics(std::string text) {
  const std::scoped_lock lock(mutex_);
  metrics_ = std::move(text);
}

bool Endpoint::wants_profile() {
  const std::scoped_lock lock(mutex_);
  const bool is_wanted = Clock::now() < wanted_until_;
  if (!is_wanted) profile_.reset();
  return is_wanted;
}

void Endpoint::set_profile(std::string bytes) {
  const std::scoped_lock lock(mutex_);
  profile_ = std::make_shared<const std::string>(std::move(bytes));
  changed_.notify_all();
}

std::shared_ptr<const std::string> Endpoint::await_profile() {
  constexpr std::chrono::minutes kWantedFor(5);
  constexpr std::chrono::seconds kPatience(25);
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (std::exchange(wanted_until_, now + kWantedFor) < now) {
    profile_.reset();
    ask_for_round_();
  }
  changed_.wait_for(lock, kPatience, [this] { return profile_ || is_closing_; });
  return profile_;
}

int Endpoint::answer(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const std::string_view path = request.local_uri == nullptr ? "" : request.local_uri;
  if (path == "/metrics") {
    std::unique_lock lock(mutex_);
    const std::string text = metrics_;
    lock.unlock();
    return send_body(connection, "text/plain; version=0.0.4; charset=utf-8", text);
  }
  if (path != "/debug/pprof/heap")
    return send_error(connection, 404, "leakline serves /metrics and /debug/pprof/heap");
  // The client would take what is held for the change during those seconds.
  if (request.query_string != nullptr &&
      std::string_view(request.query_string).find("seconds=") != std::string_view::npos)
    return send_error(connection, 400, "leakline has no delta profiles; use pprof's -diff_base");
  const auto profile = await_profile();
  return profile ? send_body(connection, "application/octet-stream", *profile)
                 : send_error(connection, 503, "there is no profile of the job yet");
}

}  // namespace leakline::cli
