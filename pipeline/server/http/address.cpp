#include "server/http/address.hpp"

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
  std::string host;  ///< Empty if the text has another form.
  std::string port;
};

HostAndPort split_address(const std::string& text) {
  static const std::regex form(R"((?:\[([^\]]{1,255})\]|([^:]{1,255}))(?::(\d{1,5}))?)");
  std::smatch parts;
  std::regex_match(text, parts, form);
  return {parts.str(1) + parts.str(2), parts.str(3)};
}

bool is_loopback_number(const std::string& host) {
  in_addr old_kind{};
  in6_addr new_kind{};
  return (inet_pton(AF_INET, host.c_str(), &old_kind) == 1 && host.starts_with("127.")) ||
         (inet_pton(AF_INET6, host.c_str(), &new_kind) == 1 && IN6_IS_ADDR_LOOPBACK(&new_kind));
}

}  // namespace

Address::Address(const std::string& text) {
  constexpr job::Place flag{"--listen"};
  const auto [host, port] = split_address(text);
  if (port.empty() || std::stoi(port) > 65'535) {
    job::refuse(flag, "{} must be HOST:PORT, as in 127.0.0.1:8470 or [::1]:8470",
                job::in_quotes(text));
  }
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int problem = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found); problem != 0) {
    job::refuse(flag, "{}: {}", job::in_quotes(host), gai_strerror(problem));
  }
  bytes_ = found->ai_addrlen;
  std::memcpy(&address_, found->ai_addr, bytes_);
  freeaddrinfo(found);
}

bool Address::is_loopback() const {
  return is_loopback_number(split_address(text()).host);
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

bool names_loopback(const std::string& host_header) {
  const std::string host = lower_case(split_address(host_header).host);
  return host == "localhost" || is_loopback_number(host);
}

}  // namespace millrace::server
