#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>
#include "core/units.hpp"
#include "storage/file.hpp"

namespace millrace::storage {

/// Whether a file at `path`, which need not exist yet, is on tmpfs, and so in memory.
bool is_on_tmpfs(const std::filesystem::path& path);

/// Writes one range of a file, piece by piece, through a window that moves along it.
///
/// A write that fails under a mapping kills the process. So the range must be reserved, and the
/// file must be on tmpfs, where nothing else can fail.
class MappedWrite {
 public:
  /// The most of the file that is resident in this process at once.
  static constexpr std::int64_t window_bytes = mib;

  MappedWrite(const File& file, std::int64_t offset) : file_(file), offset_(offset) {}
  MappedWrite(const MappedWrite&) = delete;
  MappedWrite& operator=(const MappedWrite&) = delete;
  ~MappedWrite() { flush(); }

  void add(const std::byte* data, std::int64_t bytes);
  /// Only moves on, since reserved bytes are zeros already.
  void add_zeros(std::int64_t bytes) { offset_ += bytes; }
  void flush();

 private:
  void move_window();

  const File& file_;
  std::int64_t offset_;  ///< Where the next piece goes in the file.
  std::byte* window_ = nullptr;
  std::int64_t window_offset_ = 0;
};

/// A new file on tmpfs, mapped whole and written in huge pages, which Linux makes and maps
/// several times faster than small ones. Thread-safe.
///
/// A write that fails under a mapping kills the process, so each page is taken from the file system
/// before its first byte is written.
class HugePages {
 public:
  /// The most of the file that one Write keeps resident in this process.
  static constexpr std::int64_t page_bytes = 2 * mib;

  /// Returns null if the system gives the file no huge pages, or has no room for `max_bytes`. The
  /// file must hold only zeros, and must outlive the result. It grows a page at a time, to no more
  /// than `max_bytes`.
  static std::unique_ptr<HugePages> try_on(const File& file, std::int64_t max_bytes);

  HugePages(const HugePages&) = delete;
  HugePages& operator=(const HugePages&) = delete;
  ~HugePages();

  /// Writes one range of the file, piece by piece.
  class Write {
   public:
    Write(HugePages& pages, std::int64_t offset) : pages_(pages), offset_(offset) {}

    void add(const std::byte* data, std::int64_t bytes);
    void add_zeros(std::int64_t bytes) { offset_ += bytes; }
    void flush();

   private:
    HugePages& pages_;
    std::int64_t offset_;
    std::int64_t page_ = -1;  ///< The page that is resident, or -1.
  };

 private:
  HugePages(const File& file, std::int64_t size_bytes);

  std::mutex& mutex_of(std::int64_t page) { return mutexes_[page % mutexes_.size()]; }
  bool map();
  bool make_huge(std::int64_t page) const;
  void take(std::int64_t page);
  void take_ahead(std::int64_t page);
  void release(std::int64_t page) const;

  const File& file_;
  std::int64_t size_bytes_;
  void* addresses_;                     ///< The mapping, with room to align it.
  std::byte* start_ = nullptr;          ///< Where the file starts in the mapping.
  std::array<std::mutex, 64> mutexes_;  ///< Each guards every 64th flag of `is_taken_`.
  std::vector<std::uint8_t> is_taken_;
  std::atomic<int> failures_in_a_row_ = 0;
};

}  // namespace millrace::storage
