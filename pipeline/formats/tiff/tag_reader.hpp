#pragma once

#include <tiffio.h>

#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "storage/file.hpp"

namespace millrace::formats::tiff {

/// A libtiff handle on one directory of a file. It prints nothing, and loads a table of tiles or
/// strips only as far as it is asked.
class TagReader {
 public:
  /// `file` must outlive the reader. `codec_bytes` is what a codec may need in one piece.
  TagReader(const storage::File& file, std::uint64_t directory_offset,
            std::int64_t codec_bytes = 0);
  TagReader(const TagReader&) = delete;
  TagReader& operator=(const TagReader&) = delete;

  const storage::File& file() const { return file_; }
  TIFF* handle() const { return handle_.get(); }

  /// `Value` must be the type in which libtiff gives the tag.
  template <typename Value>
  Value value(std::uint32_t tag, Value if_absent) const {
    TIFFGetField(handle(), tag, &if_absent);
    return if_absent;
  }

  /// A tag that libtiff gives as a count and an array. Empty if it is absent.
  template <typename Count, typename Value>
  std::span<const Value> array(std::uint32_t tag) const {
    Count count = 0;
    const Value* values = nullptr;
    TIFFGetField(handle(), tag, &count, &values);
    return {values, count};
  }

  /// For text tags, whether libtiff knows them or not. Empty if the tag is absent.
  std::string_view text(std::uint32_t tag) const;
  /// For tags that libtiff has no use for itself.
  bool has_custom(std::uint32_t tag) const;

  /// The latest error, or else the first warning of lost pixels, since the last call. Empty if
  /// there was none.
  std::string take_error() { return std::exchange(last_error_, {}); }
  /// Whether libjpeg has warned since the last call. It reports only a stream's first warning, so
  /// even a harmless one may hide damage.
  bool take_jpeg_warning() { return std::exchange(has_jpeg_warning_, false); }
  /// Throws what made a libtiff call fail.
  [[noreturn]] void fail_damaged() const;

 private:
  static tmsize_t on_read(thandle_t reader, void* data, tmsize_t bytes);
  static toff_t on_seek(thandle_t reader, toff_t offset, int whence);
  static int on_error(TIFF* handle, void* reader, const char* module, const char* format,
                      va_list values);
  static int on_warning(TIFF* handle, void* reader, const char* module, const char* format,
                        va_list values);

  const storage::File& file_;
  std::uint64_t size_bytes_;
  std::uint64_t position_ = 0;
  std::uint64_t missed_end_ = 0;  ///< Where the latest short read would have ended.
  std::string last_error_;
  bool has_jpeg_warning_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

}  // namespace millrace::formats::tiff
