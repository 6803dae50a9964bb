#pragma once

#include <sys/resource.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "formats/driver.hpp"
#include "millrace/error.hpp"

namespace millrace::test {

/// A whole image in memory.
struct Picture {
  ImageInfo info;
  std::vector<std::byte> bytes;

  static Picture blank(const ImageInfo& info);
  /// Noise with flat stretches, so that a codec meets both literals and long matches.
  static Picture noise(const ImageInfo& info);
  /// Gentle 8-bit ramps, which a lossy codec keeps closely.
  static Picture ramps(const ImageInfo& info);

  PixelView view() const;
  /// Compares without operator==, for which a failed REQUIRE would print every byte.
  bool same_pixels(const Picture& other) const;
};

/// Describes an image, which is grey for up to two bands and otherwise RGB.
ImageInfo image_of(Size size, int bands = 1, SampleType type = SampleType::uint8);

/// The blocks and the writer of the built-in driver that the path's extension chooses.
BlockLayout layout_for(const std::filesystem::path& path, const ImageInfo& info,
                       const OutputFormat& format);
std::unique_ptr<formats::DatasetWriter> create_writer(const std::filesystem::path& path,
                                                      const formats::Stack& stack,
                                                      const OutputFormat& format);

Picture read_picture(const formats::BlockSource& source);
Picture read_picture(const std::filesystem::path& path);
void write_block(formats::BlockWriter& writer, const Grid& grid, std::int64_t index,
                 const Picture& picture);
void write_picture(const std::filesystem::path& path, const Picture& picture,
                   OutputFormat format = {});

std::string contents_of(const std::filesystem::path& path);
void set_contents(const std::filesystem::path& path, const std::string& contents);

/// The message of the Error that `action` must throw.
std::string error_from(ErrorKind kind, const std::function<void()>& action);
/// The messages with which a file is refused: when it is opened, or by the end of reading it.
std::string open_error(const std::filesystem::path& path);
std::string read_error(const std::filesystem::path& path);

/// While this object lives, writes past its size fail as they would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(std::uintmax_t bytes);
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit();

 private:
  rlimit earlier_limit_{};
  void (*earlier_handler_)(int);
};

}  // namespace millrace::test
