#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "core/units.hpp"
#include "storage/file.hpp"

namespace millrace::storage {

/// Whether a file at `path`, which need not exist yet, is kept in memory (tmpfs).
bool is_in_memory(const std::filesystem::path& path);

/// Writes one stretch of a file, piece by piece, through a window that moves along it.
///
/// A write that fails under a mapping kills the process. So the stretch must be reserved, and the
/// file must be in memory, where nothing else can fail.
class MappedWrite {
 public:
  /// The most of the file that is resident in this process at once.
  static constexpr std::int64_t window_bytes = mib;

  MappedWrite(const File& file, std::int64_t offset) : file_(file), offset_(offset) {}
  MappedWrite(const MappedWrite&) = delete;
  MappedWrite& operator=(const MappedWrite&) = delete;
  ~MappedWrite() { flush(); }

  void add(const std::byte* data, std::int64_t bytes);
  /// Skips them, since reserved bytes are zeros.
  void add_zeros(std::int64_t bytes) { offset_ += bytes; }
  void flush();

 private:
  void move_window();

  const File& file_;
  std::int64_t offset_;  ///< Of the next piece.
  std::byte* window_ = nullptr;
  std::int64_t window_offset_ = 0;
};

}  // namespace millrace::storage
