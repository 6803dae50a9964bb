#include "formats/tiff/directory.hpp"

#include <tiff.h>

#include <bit>
#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "core/geometry.hpp"

namespace millrace::formats::tiff {
namespace {

template <typename Field>
void append(std::vector<std::byte>& bytes, std::uint64_t value) {
  ensure(std::in_range<Field>(value), "a value fits its TIFF field");
  const auto field = static_cast<Field>(value);
  bytes.resize(bytes.size() + sizeof(field));
  std::memcpy(&bytes[bytes.size() - sizeof(field)], &field, sizeof(field));
}

/// Appends `values`, and zeros up to a multiple of `step_bytes`.
void append_padded(std::vector<std::byte>& bytes, const std::vector<std::byte>& values,
                   std::int64_t step_bytes) {
  const std::size_t end = bytes.size() + round_up(std::ssize(values), step_bytes);
  bytes.insert(bytes.end(), values.begin(), values.end());
  bytes.resize(end);
}

void append_offset(std::vector<std::byte>& bytes, bool big, std::uint64_t value) {
  if (big) {
    append<std::uint64_t>(bytes, value);
  } else {
    append<std::uint32_t>(bytes, value);
  }
}

}  // namespace

std::vector<std::byte> file_header(bool big, std::int64_t first_directory_offset) {
  std::vector<std::byte> bytes;
  constexpr bool little = std::endian::native == std::endian::little;
  append<std::uint16_t>(bytes, little ? TIFF_LITTLEENDIAN : TIFF_BIGENDIAN);
  append<std::uint16_t>(bytes, big ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC);
  if (big) {
    append<std::uint16_t>(bytes, sizeof(std::uint64_t));
    append<std::uint16_t>(bytes, 0);
  }
  append_offset(bytes, big, first_directory_offset);
  return bytes;
}

void Directory::set_shorts(std::uint16_t tag, const std::vector<std::uint16_t>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  entries_[tag] = {TIFF_SHORT, values.size(), {bytes.begin(), bytes.end()}};
}

void Directory::set_long(std::uint16_t tag, std::int64_t value) {
  Entry& entry = entries_[tag] = {TIFF_LONG, 1};
  append<std::uint32_t>(entry.values, value);
}

void Directory::set_offsets(std::uint16_t tag, std::span<const std::int64_t> values) {
  const std::uint16_t type = big_ ? TIFF_LONG8 : TIFF_LONG;
  Entry& entry = entries_[tag] = {type, values.size()};
  for (const std::int64_t value : values) {
    append_offset(entry.values, big_, value);
  }
}

void Directory::set_text(std::uint16_t tag, std::string_view text) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  Entry& entry = entries_[tag] = {TIFF_ASCII, text.size() + 1, {bytes.begin(), bytes.end()}};
  entry.values.push_back(std::byte{0});
}

void Directory::set_bytes(std::uint16_t tag, std::span<const std::byte> bytes) {
  entries_[tag] = {TIFF_UNDEFINED, bytes.size(), {bytes.begin(), bytes.end()}};
}

void Directory::set_values(std::uint16_t tag, std::uint16_t type, std::size_t count,
                           std::span<const std::byte> values) {
  entries_[tag] = {type, count, {values.begin(), values.end()}};
}

Directory& Directory::child(std::uint16_t tag) {
  Entry& entry = entries_[tag];
  if (!entry.child) {
    const std::uint16_t type = big_ ? TIFF_IFD8 : TIFF_LONG;
    entry = {type, 1, {}, std::make_unique<Directory>(big_)};
  }
  return *entry.child;
}

std::vector<std::byte> Directory::serialise(std::int64_t offset, std::int64_t next_offset) const {
  const std::int64_t offset_bytes = big_ ? 8 : 4;
  std::vector<std::byte> bytes;
  if (big_) {
    append<std::uint64_t>(bytes, entries_.size());
  } else {
    append<std::uint16_t>(bytes, entries_.size());
  }

  std::vector<std::byte> long_values;
  for (const auto& [tag, entry] : entries_) {
    append<std::uint16_t>(bytes, tag);
    append<std::uint16_t>(bytes, entry.type);
    append_offset(bytes, big_, entry.count);
    if (!entry.child && std::ssize(entry.values) <= offset_bytes) {
      append_padded(bytes, entry.values, offset_bytes);
      bytes.resize(bytes.size() + (entry.values.empty() ? offset_bytes : 0));
      continue;
    }
    const std::int64_t place = offset + table_bytes() + std::ssize(long_values);
    append_offset(bytes, big_, place);
    append_padded(long_values, entry.child ? entry.child->serialise(place) : entry.values, 2);
  }
  append_offset(bytes, big_, next_offset);
  append_padded(bytes, long_values, 2);
  return bytes;
}

std::int64_t Directory::table_bytes() const {
  return big_ ? 16 + 20 * std::ssize(entries_) : 6 + 12 * std::ssize(entries_);
}

}  // namespace millrace::formats::tiff
