#pragma once

#include <string>
#include <utility>

#include "server/http/exchange.hpp"

namespace millrace::server {

/// Decides who may ask.
class Guard {
 public:
  /// With an empty token, anyone on this machine may, but for the pages in a browser.
  explicit Guard(std::string token) : token_(std::move(token)) {}

  bool knows(const HttpRequest& request) const;
  /// Throws a Refusal for a request that another site's page has made.
  void check_site(const HttpRequest& request) const;

 private:
  std::string token_;
};

}  // namespace millrace::server
