#include "server/http/exchange.hpp"

#include <algorithm>
#include <ranges>

#include "job/node.hpp"

namespace millrace::server {
namespace {

constexpr job::Place query_place{"the query"};

}  // namespace

std::string HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string HttpRequest::parameter(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &Pairs::value_type::first);
  return found == query.end() ? "" : found->second;
}

std::optional<std::int64_t> HttpRequest::integer(std::string_view name, double least,
                                                 double most) const {
  const std::string text = parameter(name);
  if (text.empty()) {
    return std::nullopt;
  }
  return job::read_integer(job::Node::scalar(query_place, std::string(name), text), {least, most});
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
    if (std::ranges::count(query, given, &Pairs::value_type::first) > 1) {
      job::refuse(query_place, "{} is repeated; keep one", job::in_quotes(given));
    }
  }
}

HttpResponse json_response(int status, const Json& json) {
  return {status, "application/json", json_text(json)};
}

HttpResponse error_response(const Refusal& refusal) {
  HttpResponse response = json_response(refusal.status(), {{"error", refusal.what()}});
  if (refusal.status() == 401) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  if (refusal.status() == 429 || refusal.status() == 503) {
    response.headers.emplace_back("Retry-After", "1");
  }
  return response;
}

}  // namespace millrace::server
