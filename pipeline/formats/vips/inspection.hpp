#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "core/pixel_view.hpp"
#include "storage/file.hpp"

// A look at a file's own bytes, for what libvips would misread or leave out and not report.
namespace millrace::formats::vips {

/// Bytes that libvips is shown in place of the file's.
struct Patch {
  std::int64_t offset = 0;
  std::string bytes;
};

/// The value of white in samples that do not use the whole range of their type.
struct Depth {
  double stored_white = 0;   ///< In the file, and so in a measurement.
  double loaded_white = 0;   ///< As libvips gives it.
  double picture_white = 0;  ///< In a picture.
  bool is_inverted = false;  ///< The file stores white as 0, and libvips inverts that.

  /// For samples of so many bits that libvips stretches to 8 or 16.
  static Depth stretched(int bits);
};

struct Inspection {
  std::optional<Depth> depth;
  /// 1 or 3, where libvips would choose between grey and RGB by looking at the pixels.
  std::optional<int> colour_bands;
  /// If it is set, this makes the image's profile, from a declaration that libvips ignores.
  std::function<Blob(Colour)> make_profile;
  bool has_associated_alpha = false;
  std::optional<std::int64_t> frame_count;  ///< Of an animation whose frames libvips cannot count.
  bool frames_need_alpha = false;           ///< Some frame leaves part of the picture clear.
  /// From this offset on, libvips is shown a space after every byte.
  std::optional<std::int64_t> spaced_from;
  /// EXIF is as it is stored. With a palette, `index_patch` makes each index its own colour.
  Metadata metadata;
  Patch index_patch;
  std::vector<std::string> unread_metadata;
};

/// Each refuses a file that is damaged, or that libvips would misread.
Inspection inspect_png(const storage::File& file);
Inspection inspect_jpeg(const storage::File& file);
Inspection inspect_pnm(const storage::File& file);
Inspection inspect_bmp(const storage::File& file);
Inspection inspect_gif(const storage::File& file);
Inspection inspect_webp(const storage::File& file);
Inspection inspect_heif(const storage::File& file);
Inspection inspect_jpeg_xl(const storage::File& file);

/// PNG and BMP count whole pixels to the metre, so 300 to the inch is stored as 11,811.
Resolution resolution_per_metre(double across, double down);
constexpr double inches_per_metre = 1 / 0.0254;

[[noreturn]] void fail_damaged(const storage::File& file, std::string_view format,
                               std::string_view reason);

/// These two refuse a file that ends too soon.
std::string bytes_at(const storage::File& file, std::int64_t offset, std::int64_t count);
std::int64_t big_endian_at(const storage::File& file, std::int64_t offset, std::int64_t count);

/// libvips takes a side that is out of its range for 1.
void check_size(const storage::File& file, Size size);
[[noreturn]] void fail_too_many_pixels(const storage::File& file, Size size);

// HEIF, JPEG 2000 and JPEG XL files are a run of boxes.

struct Box {
  std::string type;
  std::int64_t offset = 0;  ///< Of its content.
  std::int64_t bytes = 0;

  /// From `skipped_bytes` on, and no more than metadata ever takes.
  std::string content(const storage::File& file, std::int64_t skipped_bytes = 0) const;
};

/// Those in the stretch, up to the first that is damaged. The last may have been cut short.
std::vector<Box> read_boxes(const storage::File& file, std::int64_t offset, std::int64_t bytes);

constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";

/// Where a chunk lies in a PNG.
struct ChunkPlace {
  std::string type;
  std::int64_t offset = 0;  ///< Of its length, which comes first.
  std::int64_t length = 0;  ///< Of its content.

  /// Nothing if the chunk is cut off, or its checksum is wrong.
  std::optional<std::string> content(const storage::File& file) const;
};

/// Visits the chunks up to IEND, or up to the end of the file.
void for_each_png_chunk(const storage::File& file,
                        const std::function<void(const ChunkPlace&)>& visit);

/// Counts the frames of an animated PNG, and refuses one that lacks some.
void inspect_png_frames(const storage::File& file, Size size, Inspection& found);

struct InspectedFile;

/// Draws the frames of an animation in order, from the first.
class FrameDecoder {
 public:
  virtual ~FrameDecoder() = default;

  /// Turns `canvas` into the next frame. It holds the frame before, or zeros at the start.
  virtual void draw_next(const PixelView& canvas) = 0;
};

/// `info` describes a whole frame. Both it and `inspected` outlive the decoder.
using OpenFrames = std::unique_ptr<FrameDecoder> (*)(const InspectedFile& inspected,
                                                     const ImageInfo& info, std::int64_t frames);

std::unique_ptr<FrameDecoder> open_gif_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames);
std::unique_ptr<FrameDecoder> open_png_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames);
std::unique_ptr<FrameDecoder> open_webp_frames(const InspectedFile& inspected,
                                               const ImageInfo& info, std::int64_t frames);

}  // namespace millrace::formats::vips
