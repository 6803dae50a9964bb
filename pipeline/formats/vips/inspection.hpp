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

// Checks of a file's own bytes, for what libvips would silently misread or leave out.
namespace millrace::formats::vips {

/// Bytes that libvips is given in place of the file's own.
struct Patch {
  std::int64_t offset = 0;
  std::string bytes;
};

/// The value of white in samples that do not use the whole range of their type.
struct Depth {
  double stored_white = 0;   ///< White in the file, which a measurement keeps.
  double loaded_white = 0;   ///< White as libvips loads it.
  double picture_white = 0;  ///< White after the samples are stretched for a picture.
  bool is_inverted = false;  ///< The file stores white as 0, and libvips inverts that.

  /// The depth of samples of `bits` bits, which libvips stretches to 8 or 16.
  static Depth stretched(int bits);
};

struct Inspection {
  std::optional<Depth> depth;
  /// The colour bands, 1 or 3, if libvips would choose between grey and RGB by looking at the
  /// pixels.
  std::optional<int> colour_bands;
  /// Makes the image's profile from a colour declaration that libvips ignores, if the file has one.
  std::function<Blob(Colour)> make_profile;
  bool has_associated_alpha = false;
  /// The frames of an animation that libvips cannot count.
  std::optional<std::int64_t> frame_count;
  bool frames_need_alpha = false;  ///< Some frame leaves pixels of the canvas transparent.
  /// The offset from which a space is inserted after every byte that libvips reads.
  std::optional<std::int64_t> spaced_from;
  /// The metadata that libvips would miss. Its EXIF is still unparsed. With a palette,
  /// `index_patch` replaces each colour by its index, so that libvips loads the indices.
  Metadata metadata;
  Patch index_patch;
  std::vector<std::string> unread_metadata;
};

/// Each of these functions refuses a file that is damaged, or that libvips would misread.
Inspection inspect_png(const storage::File& file);
Inspection inspect_jpeg(const storage::File& file);
Inspection inspect_pnm(const storage::File& file);
Inspection inspect_bmp(const storage::File& file);
Inspection inspect_gif(const storage::File& file);
Inspection inspect_webp(const storage::File& file);
Inspection inspect_heif(const storage::File& file);
Inspection inspect_jpeg_xl(const storage::File& file);

/// Converts the whole pixels per metre of PNG and BMP. It recognises a whole number per inch, such
/// as 11,811 for 300.
Resolution resolution_per_metre(double across, double down);
constexpr double inches_per_metre = 1 / 0.0254;

[[noreturn]] void fail_damaged(const storage::File& file, std::string_view format,
                               std::string_view reason);

std::int64_t big_endian_at(const storage::File& file, std::int64_t offset, std::int64_t count);

/// Refuses a size beyond libvips' range, since libvips would take such a side for 1.
void check_size(const storage::File& file, Size size);
[[noreturn]] void fail_too_many_pixels(const storage::File& file, Size size);

// A box of the container format that HEIF, JPEG 2000 and JPEG XL share.

struct Box {
  std::string type;
  std::int64_t offset = 0;  ///< This refers to the content, without the header.
  std::int64_t bytes = 0;

  /// Reads the content from `skipped_bytes` on, up to a limit of 16 MiB.
  std::string content(const storage::File& file, std::int64_t skipped_bytes = 0) const;
};

/// Lists the boxes in a range of the file, up to the first damaged box. The last may have been cut
/// short.
std::vector<Box> read_boxes(const storage::File& file, std::int64_t offset, std::int64_t bytes);

constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";

/// Where a chunk lies in a PNG.
struct ChunkExtent {
  std::string type;
  std::int64_t offset = 0;  ///< The offset of the chunk's header.
  std::int64_t length = 0;  ///< This refers to the content, without the header.

  /// Reads the content. Returns nothing if the chunk is cut off or its checksum is wrong.
  std::optional<std::string> content(const storage::File& file) const;
};

/// Visits the chunks up to IEND, or up to the end of the file.
void for_each_png_chunk(const storage::File& file,
                        const std::function<void(const ChunkExtent&)>& visit);

/// Counts the frames of an animated PNG, and refuses one that lacks some.
void inspect_png_frames(const storage::File& file, Size size, Inspection& found);

struct InspectedFile;

/// Draws the frames of an animation in order, from the first.
class FrameDecoder {
 public:
  virtual ~FrameDecoder() = default;

  /// Draws the next frame on `canvas`, which holds the previous frame or, at the start, zeros.
  virtual void draw_next(const PixelView& canvas) = 0;
};

/// Makes a FrameDecoder. `info` describes a whole frame. Both `info` and `inspected` must outlive
/// the decoder.
using OpenFrames = std::unique_ptr<FrameDecoder> (*)(const InspectedFile& inspected,
                                                     const ImageInfo& info, std::int64_t frames);

std::unique_ptr<FrameDecoder> open_gif_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames);
std::unique_ptr<FrameDecoder> open_png_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames);
std::unique_ptr<FrameDecoder> open_webp_frames(const InspectedFile& inspected,
                                               const ImageInfo& info, std::int64_t frames);

}  // namespace millrace::formats::vips
