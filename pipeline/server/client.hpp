#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "api/json.hpp"

namespace millrace::server {

/// Talks to a server, for one thread at a time. It is the only user of libcurl.
///
/// It waits while the queue is full, and rides out a restart of the server. An error that the
/// server gives is thrown: as ErrorKind::job if the request is at fault.
class Client {
 public:
  /// `token` may be empty.
  Client(const std::string& url, std::string token, std::stop_token stop);

  /// Returns the job's id. However often it has to ask, there is only one job.
  std::string submit(const Json& body, int priority);
  /// The job's record, once it has ended.
  Json await(const std::string& id);

 private:
  struct Answer {
    long status = 0;   ///< 0 if there is none.
    std::string body;  ///< Or why there is none.
  };

  /// An empty body makes it a GET.
  Json ask(const std::string& target, const std::string& body);
  Answer ask_once(const std::string& target, const std::string& body);

  std::string url_;
  std::string token_;
  std::stop_token stop_;
  std::string idempotency_key_;
  bool has_connected_ = false;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace millrace::server
