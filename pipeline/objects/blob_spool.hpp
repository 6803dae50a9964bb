#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <filesystem>
#include <mutex>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "storage/temporary.hpp"

namespace millrace::objects {

using Bytes = std::vector<std::byte>;

/// A range of a temporary file. Threads may read and write different parts of it at once.
struct SpooledBlob {
  const storage::File* file = nullptr;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;

  /// These two take the blob for an array, and start at its element `first`.
  template <typename Value>
  void read(std::int64_t first, std::span<Value> values) const {
    file->read(offset + first * sizeof(Value), std::as_writable_bytes(values));
  }
  template <typename Value>
  void write(std::int64_t first, std::span<Value> values) const {
    file->write(offset + first * sizeof(Value), std::as_bytes(values));
  }

  template <typename Value = std::byte>
  std::vector<Value> read_all() const {
    std::vector<Value> values(bytes / sizeof(Value));
    if (!values.empty()) {
      read(0, std::span(values));
    }
    return values;
  }
};

/// Blobs of any size in temporary files, which last as long as this object. Thread-safe.
class BlobSpool {
 public:
  explicit BlobSpool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Claims room for a blob. A part of it must be written before it is read.
  SpooledBlob allocate(std::int64_t bytes);

  template <typename Value>
  SpooledBlob add(std::span<Value> values) {
    const SpooledBlob blob = allocate(static_cast<std::int64_t>(values.size_bytes()));
    blob.write(0, values);
    return blob;
  }

 private:
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::deque<storage::TemporaryFile> files_;
  std::vector<std::int64_t> sizes_bytes_;
};

/// A stack of blobs that takes no memory for each, since every blob in the files names the one
/// below it. Thread-safe.
class BlobStack {
 public:
  explicit BlobStack(std::filesystem::path folder) : spool_(std::move(folder)) {}

  /// Claims room for a blob on top of the stack.
  SpooledBlob push(std::int64_t bytes);
  /// Takes at most `count` blobs off the stack. They last as long as this object.
  std::vector<SpooledBlob> pop(std::int64_t count);
  std::int64_t size() const { return size_; }

 private:
  BlobSpool spool_;
  std::mutex mutex_;
  SpooledBlob top_;  ///< It starts with the SpooledBlob of the blob below.
  std::atomic<std::int64_t> size_ = 0;
};

/// Joins arrays into one blob, in which each follows its length as a 64-bit integer.
template <typename... Values>
Bytes pack_arrays(const std::vector<Values>&... arrays) {
  Bytes blob(((sizeof(std::uint64_t) + arrays.size() * sizeof(Values)) + ...));
  auto end = blob.begin();
  const auto append = [&](std::span<const std::byte> bytes) {
    end = std::ranges::copy(bytes, end).out;
  };
  const auto append_array = [&](const auto& array) {
    const std::uint64_t length = array.size();
    append(std::as_bytes(std::span(&length, 1)));
    append(std::as_bytes(std::span(array)));
  };
  (append_array(arrays), ...);
  return blob;
}

/// Reverses pack_arrays(), for the first arrays of a blob.
template <typename... Values>
void unpack_arrays(std::span<const std::byte> blob, std::vector<Values>&... arrays) {
  const auto take = [&](void* target, std::size_t bytes) {
    ensure(bytes <= blob.size(), "a blob holds the arrays that are read from it");
    if (bytes > 0) {
      std::memcpy(target, blob.data(), bytes);
    }
    blob = blob.subspan(bytes);
  };
  const auto take_array = [&](auto& array) {
    std::uint64_t length = 0;
    take(&length, sizeof length);
    array.resize(length);
    take(array.data(), std::span(array).size_bytes());
  };
  (take_array(arrays), ...);
}

}  // namespace millrace::objects
