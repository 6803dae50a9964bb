#include "server/worker/protocol.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace millrace::server {
namespace {

/// A message is sent as its length and then as CBOR, which preserves file names that are not UTF-8.
using Length = std::uint32_t;

bool receive_all(int socket, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket, bytes.data(), bytes.size()));
    if (count <= 0) {
      return false;
    }
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

void Channel::send(const char* key, Message value) {
  Message message;
  message[key] = std::move(value);
  std::vector<std::uint8_t> frame(sizeof(Length));
  Message::to_cbor(message, frame);
  const auto length = static_cast<Length>(frame.size() - sizeof(Length));
  std::memcpy(frame.data(), &length, sizeof(length));

  const std::scoped_lock lock(sending_);
  for (std::span rest(frame); !rest.empty();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(socket_.descriptor(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) {
      return;
    }
    rest = rest.subspan(count);
  }
}

std::optional<Message> Channel::receive() {
  Length length = 0;
  if (!receive_all(socket_.descriptor(), std::as_writable_bytes(std::span(&length, 1)))) {
    return std::nullopt;
  }
  std::vector<std::uint8_t> bytes(length);
  if (!receive_all(socket_.descriptor(), std::as_writable_bytes(std::span(bytes)))) {
    return std::nullopt;
  }
  return Message::from_cbor(bytes);
}

}  // namespace millrace::server
