#include "server/http/access.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <regex>

#include "core/text.hpp"
#include "job/node.hpp"

namespace millrace::server {
namespace {

struct HostAndPort {
  std::string host;  ///< Empty if the text is not HOST or HOST:PORT.
  std::string port;
};

HostAndPort split_address(const std::string& text) {
  static const std::regex form(R"((?:\[([^\]]{1,255})\]|([^:]{1,255}))(?::(\d{1,5}))?)");
  std::smatch parts;
  std::regex_match(text, parts, form);
  return {parts.str(1) + parts.str(2), parts.str(3)};
}

bool is_loopback_ip(const std::string& host) {
  in_addr ipv4{};
  in6_addr ipv6{};
  return (inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && host.starts_with("127.")) ||
         (inet_pton(AF_INET6, host.c_str(), &ipv6) == 1 && IN6_IS_ADDR_LOOPBACK(&ipv6));
}

/// Whether a Host header can only mean this machine, whatever any name server says.
bool is_loopback_host(const std::string& host_header) {
  const std::string host = lower_case(split_address(host_header).host);
  return host == "localhost" || is_loopback_ip(host);
}

/// The time taken does not reveal where the texts differ. `secret` is not empty.
bool equals_in_constant_time(std::string_view given, std::string_view secret) {
  std::size_t differences = given.size() ^ secret.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    differences |= static_cast<unsigned char>(given[index] ^ secret[index % secret.size()]);
  }
  return differences == 0;
}

}  // namespace

Address::Address(const std::string& text) {
  constexpr job::Place flag{"--listen"};
  const auto [host, port] = split_address(text);
  if (port.empty() || std::stoi(port) > 65'535) {
    job::refuse(flag, "{} must be HOST:PORT, as in 127.0.0.1:8470 or [::1]:8470",
                job::in_quotes(text));
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    job::refuse(flag, "{}: {}", job::in_quotes(host), gai_strerror(error));
  }
  bytes_ = found->ai_addrlen;
  std::memcpy(&address_, found->ai_addr, bytes_);
  freeaddrinfo(found);
}

bool Address::is_loopback() const {
  return is_loopback_ip(split_address(text()).host);
}

storage::File Address::listen() {
  storage::File file(socket(address_.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                     text());
  auto* address = reinterpret_cast<sockaddr*>(&address_);
  const int yes = 1;
  if (setsockopt(file.descriptor(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
      bind(file.descriptor(), address, bytes_) != 0 ||
      ::listen(file.descriptor(), SOMAXCONN) != 0 ||
      getsockname(file.descriptor(), address, &bytes_) != 0) {
    file.fail_to("listen");
  }
  return file;
}

std::string Address::text() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address_), bytes_, host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return address_.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                        : fmt::format("{}:{}", host.data(), port.data());
}

bool AccessControl::is_authorised(const HttpRequest& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string given = request.header("authorization");
  return token_.empty() ||
         (lower_case(given).starts_with(scheme) &&
          equals_in_constant_time(trimmed(std::string_view(given).substr(scheme.size())), token_));
}

void AccessControl::check_same_origin(const HttpRequest& request) const {
  // Under DNS rebinding, another site's name resolves to 127.0.0.1 and the browser sees one origin.
  const std::string host = request.header("host");
  if (token_.empty() && !host.empty() && !is_loopback_host(host)) {
    reject(403, "without --token-file the server answers only to localhost, not to {}",
           job::in_quotes(host));
  }
  // Only a browser sends these two headers, and no page can forge them. Sec-Fetch-Site has the last
  // word, since a proxy may have rewritten Host.
  const std::string site = request.header("sec-fetch-site");
  const std::string origin = request.header("origin");
  const bool is_cross_site = !site.empty() && site != "none" && request.method != "GET";
  const bool has_other_origin =
      !origin.empty() && origin != "http://" + host && origin != "https://" + host;
  if (site != "same-origin" && (is_cross_site || has_other_origin)) {
    reject(403, "the pages of other sites may not use this server");
  }
}

}  // namespace millrace::server
