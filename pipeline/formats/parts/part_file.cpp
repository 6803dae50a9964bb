#include "formats/parts/part_file.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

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

/// An entry's checksum covers itself, and then its bytes.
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

}  // namespace millrace::formats
