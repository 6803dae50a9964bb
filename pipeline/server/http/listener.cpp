#include "server/http/listener.hpp"

#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "job/node.hpp"

namespace millrace::server {
namespace {

constexpr unsigned most_connections = 1000;
constexpr unsigned silent_connection_s = 60;
/// For which the rest of a refused body is read and dropped.
constexpr double dropping_s = 5;

Pairs values_of(MHD_Connection* connection, MHD_ValueKind kind) {
  Pairs pairs;
  const auto add = [](void* to, MHD_ValueKind /*kind*/, const char* name, std::size_t name_bytes,
                      const char* value, std::size_t value_bytes) {
    static_cast<Pairs*>(to)->emplace_back(std::string_view(name, name_bytes),
                                          std::string_view(value, value_bytes));
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection, kind, add, &pairs);
  return pairs;
}

bool awaits(int socket, short event, int patience_ms) {
  pollfd watched{socket, event};
  return poll(&watched, 1, patience_ms) > 0;
}

/// Closing a socket with unread bytes resets it, and a client that sends all before it reads would
/// never see the answer.
void drop_the_rest(int socket) {
  shutdown(socket, SHUT_WR);
  std::array<char, 64 * kib> ignored{};
  const Stopwatch stopwatch;
  while (stopwatch.seconds() < dropping_s && awaits(socket, POLLIN, 1000) &&
         recv(socket, ignored.data(), ignored.size(), 0) > 0) {
  }
}

MHD_Response* made_for_library(HttpResponse& response) {
  if (!response.file) {
    return MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                           MHD_RESPMEM_MUST_COPY);
  }
  const std::int64_t bytes = response.file->size_bytes();
  return MHD_create_response_from_fd64(bytes, std::move(*response.file).release());
}

}  // namespace

/// One request, from its headers to the end of its answer.
class Listener::Exchange {
 public:
  Exchange(Listener& listener, MHD_Connection* connection)
      : listener_(listener),
        connection_(connection),
        socket_(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd) {
    ++listener.exchanges_;
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { --listener_.exchanges_; }

  /// It is called for the headers, for each piece of the body, and with no piece at the end.
  static MHD_Result on_request(void* listener, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* piece,
                               std::size_t* piece_bytes, void** kept) {
    try {
      if (*kept == nullptr) {
        auto* exchange = new Exchange(*static_cast<Listener*>(listener), connection);
        *kept = exchange;
        return exchange->begin(method, path);
      }
      auto& exchange = *static_cast<Exchange*>(*kept);
      return *piece_bytes > 0 ? exchange.take({piece, std::exchange(*piece_bytes, 0)})
                              : exchange.conclude();
    } catch (...) {
      return MHD_NO;
    }
  }

  static void on_end(void* /*listener*/, MHD_Connection* /*connection*/, void** kept,
                     MHD_RequestTerminationCode /*reason*/) {
    std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(std::exchange(*kept, nullptr)));
    if (exchange && exchange->has_answered_early_) {
      const int socket = exchange->socket_;
      exchange.reset();
      drop_the_rest(socket);
    }
  }

 private:
  MHD_Result begin(const char* method, const char* path) {
    request_ = {method, path, values_of(connection_, MHD_GET_ARGUMENT_KIND)};
    for (auto& [name, value] : values_of(connection_, MHD_HEADER_KIND)) {
      request_.headers[lower_case(name)] = trimmed(value);
    }
    request_.is_abandoned = [socket = socket_] { return awaits(socket, POLLRDHUP, 0); };
    const double stated_bytes = job::parse_number(request_.header("content-length")).value_or(0);
    attempt([&] {
      if (listener_.is_draining_) {
        refuse(503, "the server is stopping");
      }
      reception_ = listener_.handler_.receive(request_);
      check_size(stated_bytes);
    });
    // An early answer ends the connection, so it is only for a body that is not wanted.
    has_answered_early_ =
        refusal_ && (stated_bytes > 0 || request_.headers.contains("transfer-encoding"));
    return has_answered_early_ ? conclude() : MHD_YES;
  }

  /// libmicrohttpd takes no answer in the middle of a body.
  MHD_Result take(std::string_view piece) {
    taken_bytes_ += static_cast<double>(piece.size());
    attempt([&] {
      check_size(taken_bytes_);
      reception_.take(piece);
    });
    return refusal_ && since_refusal_.seconds() > dropping_s ? MHD_NO : MHD_YES;
  }

  MHD_Result conclude() {
    std::optional<HttpResponse> response;
    attempt([&] { response.emplace(reception_.respond()); });
    reception_ = {};
    return answer(response ? std::move(*response) : error_response(*refusal_));
  }

  MHD_Result answer(HttpResponse response) {
    listener_.handler_.on_answer(request_, response.status, stopwatch_.seconds());
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> made(made_for_library(response),
                                                                      MHD_destroy_response);
    if (!made) {
      return MHD_NO;
    }
    response.headers.insert(response.headers.end(), {{"Content-Type", response.type},
                                                     {"Cache-Control", "no-store"},
                                                     {"X-Content-Type-Options", "nosniff"}});
    for (const auto& [name, value] : response.headers) {
      MHD_add_response_header(made.get(), name.c_str(), value.c_str());
    }
    return MHD_queue_response(connection_, response.status, made.get());
  }

  void check_size(double bytes) const {
    if (bytes > static_cast<double>(reception_.most_bytes)) {
      refuse(413, "the body of this request may be at most {}",
             format_bytes(reception_.most_bytes));
    }
  }

  /// Calls `action` unless the request has been refused, and refuses it if that throws.
  template <typename Action>
  void attempt(const Action& action) {
    try {
      if (!refusal_) {
        action();
      }
    } catch (...) {
      refusal_ = current_refusal();
      since_refusal_ = {};
    }
  }

  Listener& listener_;
  MHD_Connection* connection_;
  int socket_;
  Stopwatch stopwatch_;
  HttpRequest request_;
  Reception reception_;
  double taken_bytes_ = 0;
  std::optional<Refusal> refusal_;
  Stopwatch since_refusal_;
  bool has_answered_early_ = false;
};

Listener::Listener(storage::File socket, Handler handler)
    : socket_(std::move(socket)), handler_(std::move(handler)) {
  constexpr std::size_t connection_bytes = 128 * kib;  // For the headers, and pieces of the body.
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
      nullptr, Exchange::on_request, this, MHD_OPTION_LISTEN_SOCKET, socket_.descriptor(),
      MHD_OPTION_NOTIFY_COMPLETED, Exchange::on_end, this, MHD_OPTION_CONNECTION_LIMIT,
      most_connections, MHD_OPTION_CONNECTION_TIMEOUT, silent_connection_s,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, connection_bytes, MHD_OPTION_END);
  if (daemon_ == nullptr) {
    socket_.fail_to("serve");
  }
}

Listener::~Listener() {
  MHD_quiesce_daemon(daemon_);  // Or it would close the socket, which is ours.
  MHD_stop_daemon(daemon_);
}

void Listener::drain(double patience_s) {
  is_draining_ = true;
  for (const Stopwatch stopwatch; exchanges_ > 0 && stopwatch.seconds() < patience_s;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace millrace::server
