#include "formats/parts.hpp"

#include <libdeflate.h>
#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>
#include "core/units.hpp"

namespace millrace::formats {
namespace {

constexpr std::int64_t entry_bytes = 40;
static_assert(sizeof(Entry) == entry_bytes && std::has_unique_object_representations_v<Entry> &&
              std::endian::native == std::endian::little);

std::span<std::byte> bytes_of(Entry& entry) {
  return std::as_writable_bytes(std::span(&entry, 1));
}

std::uint32_t crc_after(std::uint32_t crc, PartFile::Bytes bytes) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

/// The CRC of the entry's own fields. Its checksum goes on from this over its bytes.
std::uint32_t crc_of(Entry entry) {
  entry.checksum = 0;
  return crc_after(0, bytes_of(entry));
}

}  // namespace

Entry Address::entry(Content content, int level, int channel) const {
  return {content, static_cast<std::uint16_t>(output), static_cast<std::uint16_t>(level),
          static_cast<std::uint16_t>(channel), static_cast<std::uint32_t>(plane)};
}

PartFile::PartFile(storage::File file, const std::string& heading) : file_(std::move(file)) {
  appender_.take(std::ssize(heading));
  if (file_.peek(0, std::ssize(heading)) != heading) {
    file_.resize(0);
    file_.write(0, std::as_bytes(std::span(heading)));
  }
  for (Entry entry; file_.read_some(appender_.end(), bytes_of(entry)) == entry_bytes &&
                    entry.offset == appender_.end() + entry_bytes &&
                    entry.content != Content::table && holds(entry);) {
    entries_.push_back(entry);
    appender_.take(entry_bytes + entry.bytes);
  }
  appender_.finish();
}

PartFile::PartFile(storage::File file) : file_(std::move(file)) {
  Entry table;
  file_.read(std::max<std::int64_t>(file_.size_bytes() - entry_bytes, 0), bytes_of(table));
  if (table.content != Content::table || !lies_inside(table) || table.bytes % entry_bytes != 0) {
    fail_as_damaged();
  }
  entries_.resize(table.bytes / entry_bytes);
  read(table, std::as_writable_bytes(std::span(entries_)));
  const auto precedes_table = [&](const Entry& entry) {
    return entry.offset > 0 && entry.bytes > 0 && entry.bytes <= table.offset - entry.offset;
  };
  if (!std::ranges::all_of(entries_, precedes_table)) {
    fail_as_damaged();
  }
}

Entry PartFile::add(Entry entry, std::span<const Bytes> pieces) {
  entry = append(entry, pieces);
  const std::scoped_lock lock(mutex_);
  return entries_.emplace_back(entry);
}

Entry PartFile::append(Entry entry, std::span<const Bytes> pieces) {
  std::vector<iovec> all{{&entry, entry_bytes}};
  entry.bytes = 0;
  for (const Bytes piece : pieces) {
    all.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
    entry.bytes += std::ssize(piece);
  }
  entry.offset = appender_.take(entry_bytes + entry.bytes) + entry_bytes;
  entry.checksum = crc_of(entry);
  for (const Bytes piece : pieces) {
    entry.checksum = crc_after(entry.checksum, piece);
  }
  file_.write_pieces(entry.offset - entry_bytes, all);
  return entry;
}

void PartFile::finish() {
  const Bytes rows = std::as_bytes(std::span(entries_));
  Entry table = append({Content::table}, {&rows, 1});
  appender_.append(bytes_of(table));
}

void PartFile::read(const Entry& entry, std::span<std::byte> room) const {
  if (std::ssize(room) != entry.bytes || file_.read_some(entry.offset, room) != entry.bytes ||
      crc_after(crc_of(entry), room) != entry.checksum) {
    fail_as_damaged();
  }
}

bool PartFile::holds(const Entry& entry) const {
  if (!lies_inside(entry)) {
    return false;
  }
  std::vector<std::byte> room(std::min(entry.bytes, mib));
  std::uint32_t crc = crc_of(entry);
  for (std::int64_t done = 0; done < entry.bytes; done += mib) {
    const std::span piece = std::span(room).first(std::min(entry.bytes - done, mib));
    file_.read(entry.offset + done, piece);
    crc = crc_after(crc, piece);
  }
  return crc == entry.checksum;
}

bool PartFile::lies_inside(const Entry& entry) const {
  return entry.offset > 0 && entry.bytes >= 0 && entry.bytes <= file_.size_bytes() - entry.offset;
}

void PartFile::fail_as_damaged() const {
  file_.fail("the file is damaged or cut off; run its shard again");
}

PartSet::PartSet(std::string name, const std::vector<const PartFile*>& files)
    : name_(std::move(name)) {
  for (const PartFile* file : files) {
    for (const Entry& entry : file->entries()) {
      stored_.push_back({entry, file});
    }
  }
  const auto key_of = [](const Stored& each) {
    return std::pair(each.entry.series(), each.entry.index);
  };
  std::ranges::sort(
      stored_, {}, [&](const Stored& each) { return std::pair(key_of(each), -each.entry.offset); });
  stored_.erase(std::ranges::unique(stored_, {}, key_of).begin(), stored_.end());
}

std::span<const Stored> PartSet::find(const Entry& series) const {
  const auto series_of = [](const Stored& each) { return each.entry.series(); };
  const auto [first, last] = std::ranges::equal_range(stored_, series.series(), {}, series_of);
  return {first, last};
}

std::span<const Stored> PartSet::find_all(const Entry& series, std::int64_t count) const {
  const std::span<const Stored> found = find(series);
  if (std::ssize(found) != count || found.front().entry.index != 0 ||
      found.back().entry.index != count - 1) {
    fail(ErrorKind::file,
         "{}: the parts hold {} blocks of level {} of plane {}, and not its {}; remove them, and "
         "run every shard again",
         name_, found.size(), series.level, series.plane, count);
  }
  return found;
}

namespace {

class LosslessWriter final : public BlockWriter {
 public:
  LosslessWriter(PartFile& file, const Entry& series) : file_(file), entry_(series) {}

  void encode(std::int64_t index, const PixelView& pixels) override {
    entry_.index = index;
    rows_.clear();
    for (std::int64_t row = 0; row < pixels.rect.height; ++row) {
      rows_.emplace_back(pixels.row(row), pixels.row_bytes());
    }
  }
  void write() override { file_.add(entry_, rows_); }

 private:
  PartFile& file_;
  Entry entry_;
  std::vector<PartFile::Bytes> rows_;
};

class LosslessSink final : public BlockSink {
 public:
  LosslessSink(PartFile& file, const Entry& series) : file_(file), series_(series) {}

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<LosslessWriter>(file_, series_);
  }

 private:
  PartFile& file_;
  Entry series_;
};

class LosslessReader final : public BlockReader {
 public:
  LosslessReader(const Header& header, std::span<const Stored> blocks)
      : header_(header), blocks_(blocks) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Rect rect = header_.layout.grid.rect(index);
    const std::int64_t row_bytes = rect.width * header_.info.pixel_bytes();
    const std::int64_t pitch = header_.layout.grid.block.width * header_.info.pixel_bytes();
    blocks_[index].read(pixels.first(rect.height * row_bytes));
    for (std::int64_t row = rect.height - 1; row > 0 && row_bytes < pitch; --row) {
      std::memmove(&pixels[row * pitch], &pixels[row * row_bytes], row_bytes);
    }
  }

 private:
  const Header& header_;
  std::span<const Stored> blocks_;
};

class LosslessSource final : public BlockSource {
 public:
  LosslessSource(const PartSet& parts, const Entry& series, const ImageInfo& info, Size block)
      : header_{.info = info, .layout = {.grid = {info.size, block}}},
        blocks_(parts.find_all(series, header_.layout.grid.count())) {}

  const Header& header() const override { return header_; }
  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<LosslessReader>(header_, blocks_);
  }

 private:
  Header header_;
  std::span<const Stored> blocks_;
};

}  // namespace

std::unique_ptr<BlockSink> lossless_sink(PartFile& file, const Entry& series) {
  return std::make_unique<LosslessSink>(file, series);
}

std::unique_ptr<BlockSource> lossless_source(const PartSet& parts, const Entry& series,
                                             const ImageInfo& info, Size block) {
  return std::make_unique<LosslessSource>(parts, series, info, block);
}

}  // namespace millrace::formats
