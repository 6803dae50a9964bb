#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <vector>
#include "formats/dataset.hpp"
#include "storage/appender.hpp"
#include "storage/file.hpp"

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
  /// The series of the encoded blocks of one layer.
  Entry entry(Layer layer, int channel = 0) const {
    return entry(layer.is_mask ? Content::mask : Content::pixels, layer.level, channel);
  }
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

/// An entry, and the file that holds it.
struct Stored {
  Entry entry;
  const PartFile* file = nullptr;

  void read(std::span<std::byte> room) const { file->read(entry, room); }
};

/// The entries that several files have now, in order. The files outlive it.
class PartSet {
 public:
  /// `name` is what messages call them.
  PartSet(std::string name, const std::vector<const PartFile*>& files);

  /// Those of one series, each index once.
  std::span<const Stored> find(const Entry& series) const;
  /// The same, but it throws ErrorKind::file unless they are those from 0 to `count` - 1.
  std::span<const Stored> find_all(const Entry& series, std::int64_t count) const;

 private:
  std::string name_;
  std::vector<Stored> stored_;
};

std::unique_ptr<BlockSink> lossless_sink(PartFile& file, const Entry& series);

std::unique_ptr<BlockSource> lossless_source(const PartSet& parts, const Entry& series,
                                             const ImageInfo& info, Size block);

}  // namespace millrace::formats
