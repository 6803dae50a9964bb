#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "storage/file.hpp"
#include "storage/mapped_write.hpp"

namespace millrace::storage {

/// Adds blocks of any length to a new file, in the order in which they come. Thread-safe.
class Appender {
 public:
  /// `file` must outlive this object.
  Appender(const File& file, std::int64_t first_offset) : file_(file), end_(first_offset) {}

  /// Writes the first `max_bytes` through huge pages if the system has them. The file must be on
  /// tmpfs. Call this before the first block.
  void try_huge_pages(std::int64_t max_bytes);

  std::int64_t end() const { return end_; }

  /// Writes a block at the end, and returns its offset.
  std::int64_t append(std::span<const std::byte> block);
  /// take() claims room at the end and returns its offset. write() fills that room later.
  std::int64_t take(std::int64_t bytes) { return end_.fetch_add(bytes); }
  void write(std::int64_t offset, std::span<const std::byte> block) const;

  /// Ends the file after the last block.
  void finish();

 private:
  const File& file_;
  std::atomic<std::int64_t> end_;
  std::unique_ptr<HugePages> huge_pages_;
  std::int64_t mapped_bytes_ = 0;
};

}  // namespace millrace::storage
