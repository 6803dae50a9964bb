// Who can reach the server: the address that it listens on, and the checks of each request.
#pragma once

#include <sys/socket.h>

#include <string>
#include <utility>

#include "server/http/listener.hpp"
#include "storage/file.hpp"

namespace millrace::server {

/// The address that a server listens on.
class Address {
 public:
  /// Reads HOST:PORT, with an IPv6 host in brackets. Throws ErrorKind::job.
  explicit Address(const std::string& text);

  bool is_loopback() const;
  /// Opens a listening socket. If the port was 0, the address then holds the port that was chosen.
  storage::File listen();
  /// The numeric address, as HOST:PORT.
  std::string text() const;

 private:
  sockaddr_storage address_{};
  socklen_t bytes_ = 0;
};

/// Decides which requests the server accepts.
class AccessControl {
 public:
  /// With an empty token, any program on this machine is authorised, but not other sites' pages.
  explicit AccessControl(std::string token) : token_(std::move(token)) {}

  /// Whether the request bears the token, or none is needed.
  bool is_authorised(const HttpRequest& request) const;
  /// Throws an HttpError for a request that a page of another site has made.
  void check_same_origin(const HttpRequest& request) const;

 private:
  std::string token_;
};

}  // namespace millrace::server
