#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "storage/appender.hpp"
#include "storage/file.hpp"

// What a shard, or a run that may be resumed, has finished. docs/reference/stored-formats.md has
// the format.
namespace millrace::formats {

enum class Content : std::uint16_t { pixels, mask, lossless_level, counts, table };

/// It stands before its bytes in the file, exactly as it is here.
struct Entry {
  Content content = Content::pixels;
  std::uint16_t output = 0;  ///< For counts, the measuring pass.
  std::uint16_t level = 0;
  std::uint16_t channel = 0;
  std::uint32_t plane = 0;
  std::uint32_t checksum = 0;
  std::int64_t index = 0;   ///< The block, or the slice that was counted.
  std::int64_t offset = 0;  ///< Of its bytes.
  std::int64_t bytes = 0;

  /// The same for all blocks of one raster.
  auto series() const { return std::tie(plane, output, content, level, channel); }
};

/// One output's plane.
struct Address {
  std::int64_t plane = 0;
  std::size_t output = 0;

  Entry entry(Content content, int level = 0, int channel = 0) const;
};

/// A heading, and entries that are only ever added to.
class PartFile {
 public:
  using Bytes = std::span<const std::byte>;

  /// For writing. If the file begins with `heading`, it keeps the entries up to the first that is
  /// cut off or damaged.
  PartFile(storage::File file, const std::string& heading);
  /// For reading a finished file. Throws ErrorKind::file if its table is damaged.
  explicit PartFile(storage::File file);

  const storage::File& file() const { return file_; }
  /// Not while entries are being added.
  const std::vector<Entry>& entries() const { return entries_; }

  /// Thread-safe. The pieces are stored one after the other. Returns the entry as it is stored.
  Entry add(Entry entry, std::span<const Bytes> pieces);
  /// Adds a table of the entries, so that a reader need not seek to each.
  void finish();

  /// `room` has the entry's size. Throws ErrorKind::file if it is damaged.
  void read(const Entry& entry, std::span<std::byte> room) const;
  /// Whether all of an entry is there and undamaged.
  bool holds(const Entry& entry) const;

 private:
  Entry append(Entry entry, std::span<const Bytes> pieces);
  bool lies_inside(const Entry& entry) const;
  [[noreturn]] void fail_as_damaged() const;

  storage::File file_;
  storage::Appender appender_{file_, 0};
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace millrace::formats
