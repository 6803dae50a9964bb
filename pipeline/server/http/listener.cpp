#include "server/http/listener.hpp"

#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <ranges>
#include <thread>
#include <utility>

#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "job/node.hpp"

namespace millrace::server {
namespace {

constexpr job::Place query_place{"the query"};

constexpr unsigned max_connections = 1000;
constexpr unsigned idle_timeout_s = 60;
/// How long to keep draining the body of a rejected request.
constexpr double discard_timeout_s = 5;

NameValues values_of(MHD_Connection* connection, MHD_ValueKind kind) {
  NameValues pairs;
  const auto add = [](void* to, MHD_ValueKind /*kind*/, const char* name, std::size_t name_bytes,
                      const char* value, std::size_t value_bytes) {
    static_cast<NameValues*>(to)->emplace_back(std::string_view(name, name_bytes),
                                               std::string_view(value, value_bytes));
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection, kind, add, &pairs);
  return pairs;
}

bool poll_for(int socket, short event, int timeout_ms) {
  pollfd watched{socket, event};
  return poll(&watched, 1, timeout_ms) > 0;
}

/// Closing a socket with unread bytes resets it, so a client that sends its whole body before it
/// reads would never see the response.
void discard_unread_body(int socket) {
  shutdown(socket, SHUT_WR);
  std::array<char, 64 * kib> ignored{};
  const Stopwatch stopwatch;
  while (stopwatch.seconds() < discard_timeout_s && poll_for(socket, POLLIN, 1000) &&
         recv(socket, ignored.data(), ignored.size(), 0) > 0) {
  }
}

MHD_Response* to_mhd_response(HttpResponse& response) {
  if (!response.file) {
    return MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                           MHD_RESPMEM_MUST_COPY);
  }
  const std::int64_t bytes = response.file->size_bytes();
  return MHD_create_response_from_fd64(bytes, std::move(*response.file).release());
}

}  // namespace

std::string HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string HttpRequest::parameter(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &NameValues::value_type::first);
  return found == query.end() ? "" : found->second;
}

std::optional<std::int64_t> HttpRequest::integer(std::string_view name, double minimum,
                                                 double maximum) const {
  const std::string text = parameter(name);
  if (text.empty()) {
    return std::nullopt;
  }
  return job::read_integer(job::Node::scalar(query_place, std::string(name), text),
                           {minimum, maximum});
}

void HttpRequest::check_parameters(const std::vector<std::string_view>& names) const {
  for (const std::string& given : query | std::views::keys) {
    const auto covers = [&](std::string_view name) {
      return name.ends_with('.') ? given.starts_with(name) : given == name;
    };
    if (!given.empty() && std::ranges::none_of(names, covers)) {
      job::refuse(query_place, "there is no parameter {}; this route takes {}",
                  job::in_quotes(given), job::comma_list(names));
    }
    if (std::ranges::count(query, given, &NameValues::value_type::first) > 1) {
      job::refuse(query_place, "{} is repeated; keep one", job::in_quotes(given));
    }
  }
}

HttpResponse json_response(int status, const Json& json) {
  return {status, "application/json", json_text(json)};
}

HttpResponse error_response(const HttpError& error) {
  HttpResponse response = json_response(error.status(), {{"error", error.what()}});
  if (error.status() == 401) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  if (error.status() == 429 || error.status() == 503) {
    response.headers.emplace_back("Retry-After", "1");
  }
  return response;
}

/// One request, from its headers to the end of its response.
class Listener::Exchange {
 public:
  Exchange(Listener& listener, MHD_Connection* connection)
      : listener_(listener),
        connection_(connection),
        socket_(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd) {
    ++listener.requests_in_flight_;
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { --listener_.requests_in_flight_; }

  /// libmicrohttpd calls this for the headers, for each piece of the body, and then with no data.
  static MHD_Result on_request(void* listener, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* data,
                               std::size_t* data_bytes, void** context) {
    try {
      if (*context == nullptr) {
        auto* exchange = new Exchange(*static_cast<Listener*>(listener), connection);
        *context = exchange;
        return exchange->begin(method, path);
      }
      auto& exchange = *static_cast<Exchange*>(*context);
      return *data_bytes > 0 ? exchange.consume({data, std::exchange(*data_bytes, 0)})
                             : exchange.finish();
    } catch (...) {
      return MHD_NO;
    }
  }

  static void on_end(void* /*listener*/, MHD_Connection* /*connection*/, void** context,
                     MHD_RequestTerminationCode /*reason*/) {
    std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(std::exchange(*context, nullptr)));
    if (exchange && exchange->has_responded_early_) {
      const int socket = exchange->socket_;
      exchange.reset();
      discard_unread_body(socket);
    }
  }

 private:
  MHD_Result begin(const char* method, const char* path) {
    request_ = {method, path, values_of(connection_, MHD_GET_ARGUMENT_KIND)};
    for (auto& [name, value] : values_of(connection_, MHD_HEADER_KIND)) {
      request_.headers[lower_case(name)] = trimmed(value);
    }
    request_.has_client_left = [socket = socket_] { return poll_for(socket, POLLRDHUP, 0); };
    const double content_length = job::parse_number(request_.header("content-length")).value_or(0);
    attempt([&] {
      if (listener_.is_draining_) {
        reject(503, "the server is stopping");
      }
      body_handler_ = listener_.handler_.receive(request_);
      check_size(content_length);
    });
    // Responding early closes the connection, so do that only to avoid receiving an unwanted body.
    has_responded_early_ =
        error_ && (content_length > 0 || request_.headers.contains("transfer-encoding"));
    return has_responded_early_ ? finish() : MHD_YES;
  }

  /// libmicrohttpd cannot respond in the middle of a body, so an error waits for the end of it.
  MHD_Result consume(std::string_view data) {
    received_bytes_ += static_cast<double>(data.size());
    attempt([&] {
      check_size(received_bytes_);
      body_handler_.consume(data);
    });
    return error_ && since_error_.seconds() > discard_timeout_s ? MHD_NO : MHD_YES;
  }

  MHD_Result finish() {
    std::optional<HttpResponse> response;
    attempt([&] { response.emplace(body_handler_.respond()); });
    body_handler_ = {};
    return send_response(response ? std::move(*response) : error_response(*error_));
  }

  MHD_Result send_response(HttpResponse response) {
    listener_.handler_.on_response(request_, response.status, stopwatch_.seconds());
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> mhd_response(
        to_mhd_response(response), MHD_destroy_response);
    if (!mhd_response) {
      return MHD_NO;
    }
    response.headers.insert(response.headers.end(), {{"Content-Type", response.type},
                                                     {"Cache-Control", "no-store"},
                                                     {"X-Content-Type-Options", "nosniff"}});
    for (const auto& [name, value] : response.headers) {
      MHD_add_response_header(mhd_response.get(), name.c_str(), value.c_str());
    }
    return MHD_queue_response(connection_, response.status, mhd_response.get());
  }

  void check_size(double bytes) const {
    if (bytes > static_cast<double>(body_handler_.max_bytes)) {
      reject(413, "the body of this request may be at most {}",
             format_bytes(body_handler_.max_bytes));
    }
  }

  /// Calls `action` unless the request has already failed, and keeps any error for the response.
  template <typename Action>
  void attempt(const Action& action) {
    try {
      if (!error_) {
        action();
      }
    } catch (...) {
      error_ = current_http_error();
      since_error_ = {};
    }
  }

  Listener& listener_;
  MHD_Connection* connection_;
  int socket_;
  Stopwatch stopwatch_;
  HttpRequest request_;
  BodyHandler body_handler_;
  double received_bytes_ = 0;
  std::optional<HttpError> error_;
  Stopwatch since_error_;
  bool has_responded_early_ = false;
};

Listener::Listener(storage::File socket, Handler handler)
    : socket_(std::move(socket)), handler_(std::move(handler)) {
  constexpr std::size_t connection_bytes = 128 * kib;  // For the headers, and pieces of the body.
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
      nullptr, Exchange::on_request, this, MHD_OPTION_LISTEN_SOCKET, socket_.descriptor(),
      MHD_OPTION_NOTIFY_COMPLETED, Exchange::on_end, this, MHD_OPTION_CONNECTION_LIMIT,
      max_connections, MHD_OPTION_CONNECTION_TIMEOUT, idle_timeout_s,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, connection_bytes, MHD_OPTION_END);
  if (daemon_ == nullptr) {
    socket_.fail_to("serve");
  }
}

Listener::~Listener() {
  MHD_quiesce_daemon(daemon_);  // Otherwise stopping would close socket_.
  MHD_stop_daemon(daemon_);
}

void Listener::drain(double timeout_s) {
  is_draining_ = true;
  for (const Stopwatch stopwatch; requests_in_flight_ > 0 && stopwatch.seconds() < timeout_s;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace millrace::server
