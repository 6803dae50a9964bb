#include "server/http/guard.hpp"

#include "core/text.hpp"
#include "server/http/address.hpp"

namespace millrace::server {
namespace {

/// Its time tells nothing of where they differ. `secret` is not empty.
bool is_same_secret(std::string_view given, std::string_view secret) {
  std::size_t differences = given.size() ^ secret.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    differences |= static_cast<unsigned char>(given[index] ^ secret[index % secret.size()]);
  }
  return differences == 0;
}

}  // namespace

bool Guard::knows(const HttpRequest& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string given = request.header("authorization");
  return token_.empty() ||
         (lower_case(given).starts_with(scheme) &&
          is_same_secret(trimmed(std::string_view(given).substr(scheme.size())), token_));
}

void Guard::check_site(const HttpRequest& request) const {
  // A page whose own name has come to mean 127.0.0.1 is of the same origin to the browser.
  const std::string host = request.header("host");
  if (token_.empty() && !host.empty() && !names_loopback(host)) {
    refuse(403, "without --token-file the server answers only to localhost, not to {}",
           job::in_quotes(host));
  }
  // Only a browser sends these, and no page can forge them. A proxy may have changed the host.
  const std::string site = request.header("sec-fetch-site");
  const std::string origin = request.header("origin");
  const bool is_from_elsewhere = !site.empty() && site != "none" && request.method != "GET";
  const bool has_other_origin =
      !origin.empty() && origin != "http://" + host && origin != "https://" + host;
  if (site != "same-origin" && (is_from_elsewhere || has_other_origin)) {
    refuse(403, "the pages of other sites may not use this server");
  }
}

}  // namespace millrace::server
