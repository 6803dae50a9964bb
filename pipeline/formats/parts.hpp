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

// A part is the file that holds what a shard, or a run that may be resumed, has finished.
// docs/reference/stored-formats.md has the format.
namespace millrace::formats {

enum class Content : std::uint16_t {
  pixels,
  mask,
  lossless_level,
  counts,
  table,
  tile_summary,
  object_records
};

/// The record that precedes each block in a part. The file holds it exactly as it is laid out here.
struct Entry {
  Content content = Content::pixels;
  std::uint16_t output = 0;  ///< The index of the output, the measuring pass or the ring.
  std::uint16_t level = 0;
  std::uint16_t channel = 0;
  std::uint32_t plane = 0;
  std::uint32_t checksum = 0;
  std::int64_t index = 0;   ///< The block, or the slice that was counted.
  std::int64_t offset = 0;  ///< Where the entry's bytes start in the file.
  std::int64_t bytes = 0;

  /// The key that all blocks of one raster share.
  auto series() const { return std::tie(plane, output, content, level, channel); }
};

/// One plane of one output. Its functions give an Entry that names a series of blocks.
struct Address {
  std::int64_t plane = 0;
  std::size_t output = 0;

  Entry entry(Content content, int level = 0, int channel = 0) const;
  Entry entry(Layer layer, int channel = 0) const {
    return entry(layer.is_mask ? Content::mask : Content::pixels, layer.level, channel);
  }
};

/// One part: a heading, then entries. Entries are only ever appended.
class PartFile {
 public:
  using Bytes = std::span<const std::byte>;

  /// Opens a part for writing. If the file begins with `heading`, its entries are kept up to the
  /// first that is cut off or damaged.
  PartFile(storage::File file, const std::string& heading);
  /// Opens a finished part for reading. Throws ErrorKind::file if its table is damaged.
  explicit PartFile(storage::File file);

  const storage::File& file() const { return file_; }
  /// Do not call this while another thread adds entries.
  const std::vector<Entry>& entries() const { return entries_; }

  /// Appends an entry whose bytes are `pieces`, and returns it as it is stored. Thread-safe.
  Entry add(Entry entry, std::span<const Bytes> pieces);
  Entry add(Entry series, std::int64_t index, Bytes bytes) {
    series.index = index;
    return add(series, {&bytes, 1});
  }
  /// Adds a table of the entries, so that a reader need not seek to each.
  void finish();

  /// Reads an entry's bytes into `room`, of that size. Throws ErrorKind::file if they are damaged.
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

/// A sorted index of the entries that several parts hold when it is made. They must outlive it.
class PartSet {
 public:
  /// `name` is what messages call the parts.
  PartSet(std::string name, const std::vector<const PartFile*>& files);

  /// The entries of one series, by rising index, with each index once. A part's later entry
  /// replaces its earlier one.
  std::span<const Stored> find(const Entry& series) const;
  /// As find(), but throws ErrorKind::file unless the indices are exactly 0 to `count` - 1.
  std::span<const Stored> find_all(const Entry& series, std::int64_t count) const;

 private:
  std::string name_;
  std::vector<Stored> stored_;
};

/// Writes a run's share of one output file, plane by plane, and enters each block in a part.
/// DatasetWriter::copy_from() later joins the parts.
class PartWriter : public BlockSink {
 public:
  /// Is called for each of the file's planes in turn.
  virtual void begin_plane(const Address& address, const ImageInfo& info) = 0;
  /// The blocks of the present plane that `parts` hold undamaged.
  virtual std::vector<std::int64_t> finished_blocks(const PartSet& parts, Layer layer) = 0;
  /// Flushes whatever lies outside the part, if OutputFormat::sync is set.
  virtual void finish() {}
};

// A lossless level is a spool whose blocks lie in parts. The merge computes the smaller levels from
// it. The parts must outlive the sink and the source.

std::unique_ptr<BlockSink> lossless_sink(PartFile& file, const Entry& series);

std::unique_ptr<BlockSource> lossless_source(const PartSet& parts, const Entry& series,
                                             const ImageInfo& info, Size block);

}  // namespace millrace::formats
