#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "api/json.hpp"

namespace millrace::server {

/// An HTTP client of the server, for one thread at a time.
///
/// It retries while the queue is full or the server is restarting. Any other error from the server
/// is thrown, as ErrorKind::job if the request is at fault.
class Client {
 public:
  /// `token` may be empty.
  Client(const std::string& url, std::string token, std::stop_token stop);

  /// Returns the job's id. An idempotency key keeps retries from making several jobs.
  std::string submit(const Json& body, int priority);
  /// Polls until the job has ended, and returns its record.
  Json await(const std::string& id);

 private:
  struct Response {
    long status = 0;   ///< 0 if no response came.
    std::string body;  ///< With status 0, libcurl's error message.
  };

  /// Sends a POST, or a GET if `body` is empty, with retries.
  Json request(const std::string& target, const std::string& body);
  Response request_once(const std::string& target, const std::string& body);

  std::string url_;
  std::string token_;
  std::stop_token stop_;
  std::string idempotency_key_;
  bool has_connected_ = false;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace millrace::server
