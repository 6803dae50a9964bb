#pragma once

#include <atomic>
#include <functional>

#include "server/http/exchange.hpp"
#include "storage/file.hpp"

struct MHD_Daemon;

namespace millrace::server {

/// Speaks HTTP, with a thread for each connection. It is the only user of libmicrohttpd.
class Listener {
 public:
  struct Handler {
    /// It is called as soon as the headers are in, and may throw. The request outlives its result.
    std::function<Reception(const HttpRequest&)> receive;
    std::function<void(const HttpRequest&, int status, double seconds)> on_answer;
  };

  Listener(storage::File socket, Handler handler);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Closes every connection, and waits for the routes that are running.
  ~Listener();

  /// Takes no more requests, and gives those under way this long to end.
  void drain(double patience_s);

 private:
  class Exchange;

  storage::File socket_;
  Handler handler_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<int> exchanges_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace millrace::server
