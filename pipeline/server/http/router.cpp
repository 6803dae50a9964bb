#include "server/http/router.hpp"

#include <algorithm>
#include <served_files.hpp>
#include <utility>

#include "server/words.hpp"

namespace millrace::server {
namespace {

/// For a route that takes no body.
template <typename Respond>
auto answering(Respond respond) {
  return [respond](const HttpRequest& request, const std::string& rest) -> Reception {
    return {[respond, &request, rest] { return respond(request, rest); }};
  };
}

/// It holds no data. Its script asks for that, with the token if there is one.
HttpResponse page_response(int status) {
  const std::string nonce = random_name();
  return {status,
          "text/html; charset=utf-8",
          fmt::format(page_template, fmt::arg("nonce", nonce), fmt::arg("style", page_style),
                      fmt::arg("script", page_script)),
          {{"Content-Security-Policy",
            fmt::format("default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
                        "connect-src 'self'; img-src data:; form-action 'none'; "
                        "frame-ancestors 'none'",
                        nonce)}}};
}

/// A browser cannot send a bearer for a page, so it gets the one that asks for the token.
Reception ask_for_token(const HttpRequest& request) {
  if (request.path != "/" || request.header("accept").find("text/html") == std::string::npos) {
    refuse(401, "give the server's token, as in \"Authorization: Bearer TOKEN\"");
  }
  return {[] {
    HttpResponse response = page_response(401);
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
    return response;
  }};
}

Reception refuse_method(const std::vector<std::string_view>& methods) {
  return {[allowed = job::comma_list(methods)] {
    HttpResponse response = error_response({405, "this route takes " + allowed});
    response.headers.emplace_back("Allow", allowed);
    return response;
  }};
}

}  // namespace

Router::Router(const Settings& settings, Guard guard, Queue& queue, Supervisor& supervisor)
    : guard_(std::move(guard)),
      queue_(queue),
      supervisor_(supervisor),
      jobs_(settings, queue, supervisor),
      process_(settings, supervisor) {}

std::vector<Router::Route> Router::all_routes() {
  const auto metrics = [this](auto&, auto&) -> HttpResponse {
    return {200, "text/plain; version=0.0.4; charset=utf-8",
            metrics_.text(queue_.counts(), supervisor_.health())};
  };
  const auto openapi = [](auto&, auto&) -> HttpResponse {
    return {200, "application/json", std::string(openapi_text)};
  };
  return {
      {"POST", "/v1/jobs", [this](auto& request, auto&) { return jobs_.submit(request); }},
      {"GET", "/v1/jobs", answering([this](auto& request, auto&) { return jobs_.list(request); })},
      {"GET", "/v1/jobs/{id}", answering([this](auto&, auto& id) { return jobs_.show(id); })},
      {"DELETE", "/v1/jobs/{id}", answering([this](auto&, auto& id) { return jobs_.cancel(id); })},
      {"POST", "/v1/process/{preset}",
       [this](auto& request, auto& preset) { return process_.receive(request, preset); }},
      {"GET", "/healthz", answering([this](auto&, auto&) { return health(); })},
      {"GET", "/metrics", answering(metrics)},
      {"GET", "/openapi.json", answering(openapi)},
      {"GET", "/", answering([](auto&, auto&) { return page_response(200); })}};
}

bool Router::Route::matches(const std::string& path) const {
  const std::size_t brace = pattern.find('{');
  return brace == std::string_view::npos ? path == pattern
                                         : path.starts_with(pattern.substr(0, brace));
}

Listener::Handler Router::handler() {
  const auto count = [this](const HttpRequest& request, int status, double seconds) {
    const auto route = std::ranges::find_if(
        routes_, [&](const Route& each) { return each.matches(request.path); });
    metrics_.count_request(route == routes_.end() ? "other" : route->pattern, status, seconds);
  };
  return {[this](const HttpRequest& request) { return receive(request); }, count};
}

Reception Router::receive(const HttpRequest& request) const {
  if (request.path != "/healthz" && !guard_.knows(request)) {
    return ask_for_token(request);
  }
  guard_.check_site(request);
  std::vector<std::string_view> methods;
  for (const Route& route : routes_) {
    if (route.matches(request.path)) {
      if (route.method == (request.method == "HEAD" ? "GET" : request.method)) {
        const std::size_t fixed = std::min(route.pattern.find('{'), route.pattern.size());
        return route.receive(request, request.path.substr(fixed));
      }
      methods.push_back(route.method);
    }
  }
  if (methods.empty()) {
    refuse(404, "there is no route {}; see /openapi.json", job::in_quotes(request.path));
  }
  return refuse_method(methods);
}

/// A worker that is being replaced is no cause for alarm. Anyone may ask, so the log has the
/// reason.
HttpResponse Router::health() const {
  if (!supervisor_.health().problem.empty()) {
    refuse(503, "the worker cannot start");
  }
  return json_response(200, {{"status", "ok"}});
}

}  // namespace millrace::server
