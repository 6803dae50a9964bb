#pragma once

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
#include "server/refusal.hpp"
#include "storage/file.hpp"

// A request and its answer, as the routes see them.
namespace millrace::server {

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string path;  ///< Decoded, like the query.
  Pairs query;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  /// Whether the client has hung up. It does not wait.
  std::function<bool()> is_abandoned;

  /// Both give an empty text for one that is not there.
  std::string header(const std::string& name) const;
  std::string parameter(std::string_view name) const;
  /// These two throw ErrorKind::job.
  std::optional<std::int64_t> integer(std::string_view name, double least, double most) const;
  /// A name that ends with a dot stands for all that start with it.
  void check_parameters(const std::vector<std::string_view>& names) const;
};

struct HttpResponse {
  int status = 200;
  std::string type;
  std::string body;
  Pairs headers;
  std::optional<storage::File> file;  ///< In place of `body`.
};

HttpResponse json_response(int status, const Json& json);
HttpResponse error_response(const Refusal& refusal);

/// How a route takes a request whose headers it has accepted. Either function may throw.
struct Reception {
  std::function<HttpResponse()> respond;  ///< Called once the body has ended.
  std::function<void(std::string_view piece)> take = [](std::string_view /*piece*/) {};
  std::int64_t most_bytes = job::max_text_bytes;
};

}  // namespace millrace::server
