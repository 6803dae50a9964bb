#include "formats/tiff/raw_directory.hpp"

#include <tiffio.h>

#include <algorithm>
#include <utility>

namespace millrace::formats::tiff {
namespace {

/// libtiff takes no more either.
constexpr std::uint64_t max_directory_entries = 4096;

std::uint64_t stored_number(const Container& tiff, std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const char byte = bytes[tiff.is_big_endian ? index : bytes.size() - 1 - index];
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  return number;
}

void check_within_file(const Container& tiff, std::uint64_t offset, std::uint64_t bytes) {
  const auto size_bytes = static_cast<std::uint64_t>(tiff.size_bytes);
  if (offset > size_bytes || bytes > size_bytes - offset) {
    tiff.file.fail_cut_off(std::max({offset, bytes, offset + bytes}));
  }
}

std::string stored_bytes(const Container& tiff, std::uint64_t offset, std::uint64_t count) {
  check_within_file(tiff, offset, count);
  std::string bytes(count, '\0');
  tiff.file.read(static_cast<std::int64_t>(offset), std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

Container::Container(storage::File opened)
    : file(std::move(opened)), size_bytes(file.size_bytes()) {
  const std::string start = stored_bytes(*this, 0, 8);
  is_big_endian = start.front() == 'M';
  is_bigtiff = stored_number(*this, start.substr(2, 2)) == TIFF_VERSION_BIG;
  first_directory = stored_number(*this, is_bigtiff ? stored_bytes(*this, 8, 8) : start.substr(4));
  if (first_directory == 0) {
    file.fail("the TIFF has no directory; it is damaged or cut off");
  }
}

std::vector<std::uint64_t> TagValues::read(const Container& tiff, std::int64_t first,
                                           std::int64_t wanted) const {
  const std::string bytes = stored_bytes(tiff, offset + first * value_bytes, wanted * value_bytes);
  std::vector<std::uint64_t> numbers(wanted);
  for (std::int64_t index = 0; index < wanted; ++index) {
    numbers[index] =
        stored_number(tiff, std::string_view(bytes).substr(index * value_bytes, value_bytes));
  }
  return numbers;
}

RawDirectory::RawDirectory(const Container& tiff, std::uint64_t offset)
    : tiff_(tiff), word_bytes_(tiff.is_bigtiff ? 8 : 4), entry_bytes_(4 + 2 * word_bytes_) {
  const int count_bytes = tiff.is_bigtiff ? 8 : 2;
  const std::uint64_t count = stored_number(tiff, stored_bytes(tiff, offset, count_bytes));
  if (count == 0 || count > max_directory_entries) {
    tiff.file.fail("the TIFF header is damaged: a directory claims {} tags", count);
  }
  entries_offset_ = offset + count_bytes;
  // Some writers end the file without the last directory's link, which is 0.
  const bool lacks_link = std::cmp_equal(entries_offset_ + count * entry_bytes_, tiff.size_bytes);
  bytes_ =
      stored_bytes(tiff, entries_offset_, count * entry_bytes_ + (lacks_link ? 0 : word_bytes_));
  bytes_.resize(count * entry_bytes_ + word_bytes_);
}

std::uint64_t RawDirectory::next() const {
  return stored_number(tiff_, std::string_view(bytes_).substr(bytes_.size() - word_bytes_));
}

std::string_view RawDirectory::entry(std::uint16_t tag) const {
  for (std::string_view rest = bytes_; std::ssize(rest) >= entry_bytes_;
       rest.remove_prefix(entry_bytes_)) {
    if (stored_number(tiff_, rest.substr(0, 2)) == tag) {
      return rest.substr(0, entry_bytes_);
    }
  }
  return {};
}

TagValues RawDirectory::values(std::uint16_t tag) const {
  const std::string_view found = entry(tag);
  if (found.empty()) {
    return {};
  }
  const std::uint64_t type = stored_number(tiff_, found.substr(2, 2));
  const int value_bytes = type <= TIFF_IFD8 ? TIFFDataWidth(static_cast<TIFFDataType>(type)) : 0;
  if (value_bytes == 0) {
    return {};
  }
  const std::uint64_t count = stored_number(tiff_, found.substr(4, word_bytes_));
  check_within_file(tiff_, 0, count);  // So that the product cannot overflow.
  const std::string_view field = found.substr(4 + word_bytes_);
  const std::uint64_t offset = count * value_bytes <= field.size()
                                   ? entries_offset_ + (field.data() - bytes_.data())
                                   : stored_number(tiff_, field);
  check_within_file(tiff_, offset, count * value_bytes);
  return {offset, count, value_bytes};
}

std::uint64_t RawDirectory::number(std::uint16_t tag, std::uint64_t if_absent) const {
  const TagValues found = values(tag);
  if (found.count == 0) {
    return if_absent;
  }
  const std::uint64_t place = found.offset - entries_offset_;
  return place < bytes_.size()
             ? stored_number(tiff_, std::string_view(bytes_).substr(place, found.value_bytes))
             : found.read(tiff_, 0, 1).front();
}

std::string RawDirectory::text(std::uint16_t tag, std::uint64_t most_bytes) const {
  const TagValues found = values(tag);
  std::string letters = stored_bytes(tiff_, found.offset, std::min(found.count, most_bytes));
  letters.resize(std::min(letters.size(), letters.find('\0')));
  return letters;
}

}  // namespace millrace::formats::tiff
