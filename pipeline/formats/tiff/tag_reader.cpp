#include "formats/tiff/tag_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

namespace millrace::formats::tiff {
namespace {

std::string libtiff_message(const char* format, va_list values) {
  std::array<char, 256> message{};
  std::vsnprintf(message.data(), message.size(), format, values);
  return message.data();
}

/// The fax and JPEG codecs only warn when they make pixels up.
bool tells_of_lost_pixels(std::string_view warning) {
  constexpr std::array<std::string_view, 4> starts{"Premature", "Line length mismatch",
                                                   "Corrupt JPEG data", "Improper JPEG strip"};
  const auto begins = [&](std::string_view start) { return warning.starts_with(start); };
  const auto says = [&](std::string_view words) {
    return warning.find(words) != std::string::npos;
  };
  // Bytes left over before the end mean that the decoder lost its way. Elsewhere they may be
  // harmless, which only a second decoding can tell.
  return std::ranges::any_of(starts, begins) && (!says("extraneous") || says("marker 0xd9"));
}

}  // namespace

TagReader::TagReader(const storage::File& file, std::uint64_t directory_offset,
                     std::int64_t codec_bytes)
    : file_(file), size_bytes_(file.size_bytes()) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) {
    throw std::bad_alloc();
  }
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  // No tag is much larger than its file, though libtiff widens 16-bit offsets to 64.
  constexpr tmsize_t allowance_bytes = 16 << 20;
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(),
                                      4 * file.size_bytes() + allowance_bytes + codec_bytes);

  const auto on_write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto on_close = [](thandle_t) { return 0; };
  const auto on_size = [](thandle_t self) { return static_cast<TagReader*>(self)->size_bytes_; };
  // m: no mapping. c: strips as they are stored. O: tables on demand. h: no directory yet.
  handle_.reset(TIFFClientOpenExt("TIFF", "rmcOh", this, on_read, on_write, on_seek, on_close,
                                  on_size, nullptr, nullptr, options.get()));
  // libtiff leaves out a tag whose value is past the end of the file, though it may be nodata.
  if (!handle_ || TIFFSetSubDirectory(handle(), directory_offset) == 0 ||
      missed_end_ > size_bytes_) {
    fail_damaged();
  }
}

std::string_view TagReader::text(std::uint32_t tag) const {
  const TIFFField* field = TIFFFindField(handle(), tag, TIFF_ASCII);
  if (field == nullptr) {
    return {};
  }
  if (TIFFFieldPassCount(field) == 0) {
    return value<const char*>(tag, "");
  }
  const std::span<const char> letters = array<std::uint32_t, char>(tag);
  const std::string_view all(letters.data(), letters.size());
  return all.substr(0, all.find('\0'));
}

bool TagReader::has_custom(std::uint32_t tag) const {
  for (int index = 0; index < TIFFGetTagListCount(handle()); ++index) {
    if (TIFFGetTagListEntry(handle(), index) == tag) {
      return true;
    }
  }
  return false;
}

void TagReader::fail_damaged() const {
  if (missed_end_ > size_bytes_) {
    file_.fail_cut_off(missed_end_);
  }
  file_.fail("the TIFF header is damaged: {}", last_error_);
}

tmsize_t TagReader::on_read(thandle_t reader, void* data, tmsize_t bytes) {
  auto& self = *static_cast<TagReader*>(reader);
  const ssize_t count = TEMP_FAILURE_RETRY(
      pread(self.file_.descriptor(), data, bytes, static_cast<off_t>(self.position_)));
  if (count < bytes) {
    self.missed_end_ = self.position_ + bytes;
  }
  self.position_ += count > 0 ? count : 0;
  return count;
}

toff_t TagReader::on_seek(thandle_t reader, toff_t offset, int whence) {
  auto& self = *static_cast<TagReader*>(reader);
  if (whence != SEEK_SET) {
    offset += whence == SEEK_END ? self.size_bytes_ : self.position_;
  }
  self.position_ = offset;
  return offset;
}

int TagReader::on_error(TIFF* /*handle*/, void* reader, const char* /*module*/, const char* format,
                        va_list values) {
  static_cast<TagReader*>(reader)->last_error_ = libtiff_message(format, values);
  return 1;  // Handled, so that libtiff prints nothing.
}

int TagReader::on_warning(TIFF* /*handle*/, void* reader, const char* module, const char* format,
                          va_list values) {
  auto& self = *static_cast<TagReader*>(reader);
  self.has_jpeg_warning_ =
      self.has_jpeg_warning_ || (module != nullptr && std::string_view(module) == "JPEGLib");
  if (std::string message = libtiff_message(format, values);
      tells_of_lost_pixels(message) && self.last_error_.empty()) {
    self.last_error_ = std::move(message);
  }
  return 1;
}

}  // namespace millrace::formats::tiff
