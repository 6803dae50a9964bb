#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace millrace {

/// An immutable byte string. Copies share the same bytes, so copying is cheap.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::span<const std::byte> bytes)
      : bytes_(std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end())) {}
  explicit Blob(std::string_view text) : Blob(std::as_bytes(std::span(text))) {}

  const std::byte* data() const { return bytes_ ? bytes_->data() : nullptr; }
  std::size_t size() const { return bytes_ ? bytes_->size() : 0; }
  bool empty() const { return size() == 0; }
  const std::byte* begin() const { return data(); }
  const std::byte* end() const { return data() + size(); }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }

  bool operator==(const Blob& other) const { return std::ranges::equal(*this, other); }

 private:
  std::shared_ptr<const std::vector<std::byte>> bytes_;
};

}  // namespace millrace
