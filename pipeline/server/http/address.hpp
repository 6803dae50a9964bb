#pragma once

#include <sys/socket.h>

#include <string>

#include "storage/file.hpp"

namespace millrace::server {

/// Where a server listens.
class Address {
 public:
  /// Reads HOST:PORT, with an IPv6 host in brackets. Throws ErrorKind::job.
  explicit Address(const std::string& text);

  bool is_loopback() const;
  /// A listening socket. If the port was 0, this address then has the one that was chosen.
  storage::File listen();
  /// In numbers, as HOST:PORT.
  std::string text() const;

 private:
  sockaddr_storage address_{};
  socklen_t bytes_ = 0;
};

/// Whether a Host header can only mean this machine, whatever any name server says.
bool names_loopback(const std::string& host_header);

}  // namespace millrace::server
