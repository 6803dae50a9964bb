// HTTP on libmicrohttpd, and the requests and responses that the routes see.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/json.hpp"
#include "job/yaml.hpp"
#include "server/http_error.hpp"
#include "storage/file.hpp"

struct MHD_Daemon;

namespace millrace::server {

using NameValues = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string path;  ///< Percent-decoded, as the query is.
  NameValues query;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  /// Tells whether the client has hung up, without blocking.
  std::function<bool()> has_client_left;

  // A missing header or query parameter gives an empty text.
  std::string header(const std::string& name) const;
  std::string parameter(std::string_view name) const;
  /// Reads an optional query parameter. Throws ErrorKind::job if it is out of range.
  std::optional<std::int64_t> integer(std::string_view name, double minimum, double maximum) const;
  /// Throws ErrorKind::job for an unknown or repeated query parameter. A name that ends with a dot
  /// is a prefix.
  void check_parameters(const std::vector<std::string_view>& names) const;
};

struct HttpResponse {
  int status = 200;
  std::string type;
  std::string body;
  NameValues headers;
  std::optional<storage::File> file;  ///< If set, the file is sent instead of `body`.
};

HttpResponse json_response(int status, const Json& json);
HttpResponse error_response(const HttpError& error);

/// What a route returns when it accepts a request's headers. Either function may throw.
struct BodyHandler {
  std::function<HttpResponse()> respond;  ///< Called once the body has ended.
  std::function<void(std::string_view data)> consume = [](std::string_view /*data*/) {};
  std::int64_t max_bytes = job::max_text_bytes;
};

/// An HTTP server with a thread for each connection.
class Listener {
 public:
  struct Handler {
    /// Called as soon as the headers have arrived, and may throw. The request outlives the result.
    std::function<BodyHandler(const HttpRequest&)> receive;
    std::function<void(const HttpRequest&, int status, double seconds)> on_response;
  };

  Listener(storage::File socket, Handler handler);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Closes every connection, and waits for the routes that are running.
  ~Listener();

  /// Rejects new requests, and waits up to `timeout_s` for those in flight.
  void drain(double timeout_s);

 private:
  class Exchange;

  storage::File socket_;
  Handler handler_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<int> requests_in_flight_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace millrace::server
