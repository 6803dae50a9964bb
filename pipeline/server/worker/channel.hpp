#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "server/worker/messages.hpp"
#include "storage/file.hpp"

namespace millrace::server {

/// One end of a socket between the server and its worker. Any thread may send, and one receives.
class Channel {
 public:
  explicit Channel(storage::File socket) : socket_(std::move(socket)) {}

  /// A message to a process that has gone is lost, which the receiving thread will learn.
  void send(const char* key, Message value);
  /// Empty once the other process has gone.
  std::optional<Message> receive();

 private:
  storage::File socket_;
  std::mutex sending_;
};

}  // namespace millrace::server
