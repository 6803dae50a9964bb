#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/guard.hpp"
#include "server/http/job_routes.hpp"
#include "server/http/listener.hpp"
#include "server/http/metrics.hpp"
#include "server/http/process_route.hpp"

namespace millrace::server {

/// The whole API. openapi.json describes it. Thread-safe.
class Router {
 public:
  Router(const Settings& settings, Guard guard, Queue& queue, Supervisor& supervisor);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  /// It must not outlive the router.
  Listener::Handler handler();

 private:
  struct Route {
    std::string_view method;
    std::string_view pattern;  ///< It may end with a {name}, which stands for the path's rest.
    std::function<Reception(const HttpRequest&, const std::string& rest)> receive;

    bool matches(const std::string& path) const;
  };

  std::vector<Route> all_routes();
  Reception receive(const HttpRequest& request) const;
  HttpResponse health() const;

  Guard guard_;
  Queue& queue_;
  Supervisor& supervisor_;
  JobRoutes jobs_;
  ProcessRoute process_;
  Metrics metrics_;
  const std::vector<Route> routes_ = all_routes();
};

}  // namespace millrace::server
