#include "formats/jpeg2000/scattered_bytes.hpp"

#include <algorithm>
#include "core/error.hpp"
#include "formats/jpeg2000/format.hpp"
#include "formats/metadata/bytes.hpp"

namespace millrace::formats::jpeg2000 {

void ScatteredBytes::append(Extent in_file) {
  if (in_file.bytes > 0) {
    runs_.push_back({size_bytes_, in_file});
    size_bytes_ += in_file.bytes;
  }
}

void ScatteredBytes::append(const ScatteredBytes& other, Extent range) {
  for (const Extent extent : other.locate(range)) {
    append(extent);
  }
}

std::vector<Extent> ScatteredBytes::locate(Extent range) const {
  ensure(range.end() <= size_bytes_, "a range lies within its bytes");
  std::vector<Extent> extents;
  auto next = std::ranges::upper_bound(runs_, range.offset, {}, &Run::start);
  for (std::int64_t at = range.offset; at < range.end(); at += extents.back().bytes) {
    next += extents.empty() ? 0 : 1;
    const Run& run = *std::prev(next);
    const std::int64_t skipped = at - run.start;
    extents.push_back(
        {run.in_file.offset + skipped, std::min(run.in_file.bytes - skipped, range.end() - at)});
  }
  return extents;
}

void ScatteredBytes::read(const storage::File& file, Extent range, std::string& to) const {
  for (const Extent extent : locate(range)) {
    to.resize(to.size() + extent.bytes);
    file.read(extent.offset, std::as_writable_bytes(std::span(to).last(extent.bytes)));
  }
}

std::string_view Cursor::take(std::int64_t count) {
  constexpr std::int64_t buffer_bytes = 512;
  const std::int64_t start = position_;
  skip(count);
  if (position_ > buffer_start_ + std::ssize(buffer_)) {
    buffer_start_ = start;
    buffer_.clear();
    bytes_.read(file_, {start, std::min(std::max(count, buffer_bytes), count + left_bytes())},
                buffer_);
  }
  return std::string_view(buffer_).substr(start - buffer_start_, count);
}

std::int64_t Cursor::number(std::int64_t count) {
  return static_cast<std::int64_t>(unpack(take(count)));
}

bool Cursor::take_marker(int code) {
  if (left_bytes() < 2) {
    return false;
  }
  const bool is_there = number(2) == code;
  position_ -= is_there ? 0 : 2;
  return is_there;
}

void Cursor::skip(std::int64_t count) {
  if (count < 0 || count > left_bytes()) {
    fail_damaged(file_, "a header or a packet reaches past the end of its data");
  }
  position_ += count;
}

}  // namespace millrace::formats::jpeg2000
