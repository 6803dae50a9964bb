#pragma once

#include <cstdint>
#include <string>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "formats/tiff/codec.hpp"
#include "formats/tiff/directory.hpp"
#include "formats/tiff/predictor.hpp"

namespace millrace::formats::tiff {

/// How the segments of one directory, its tiles or strips, are written.
struct Coding {
  Compression compression = Compression::deflate;
  int level = 0;  ///< For JPEG, the quality.
  bool tiled = true;
  Size segment;
  int bands = 1;
  SampleType type = SampleType::uint8;
  bool is_bilevel = false;     ///< One bit a pixel, from uint8 samples.
  bool is_ycbcr = false;       ///< JPEG's colours, from RGB.
  bool predicts = true;        ///< If the codec takes a predictor.
  std::uint8_t set_bit = 255;  ///< The sample that G4 stores as 1.

  int bits() const { return is_bilevel ? 1 : static_cast<int>(8 * traits(type).bytes); }
  /// Null unless the codec is one of our own.
  const Encoding* encoding() const;
  RowFormat rows() const;
  /// The pixels to each side that share a sample of YCbCr's colour.
  std::uint16_t subsampling() const { return level < 90 ? 2 : 1; }

  std::int64_t segment_bytes() const { return segment.height * rows().bytes(); }
  /// A segment's rows before compression. Tiles are padded to their full size, and strips are not.
  std::int64_t stored_rows(const Rect& pixels) const {
    return tiled ? segment.height : pixels.height;
  }
  /// No segment's stream is longer.
  std::int64_t worst_bytes() const;

  /// Sets the tags that say all this, but for the photometric one.
  void set_tags(Directory& directory) const;
};

/// For directories that hold `bands` of the bands of `info`. Throws ErrorKind::job, naming `name`,
/// for a `format` that a TIFF cannot meet.
Coding choose_coding(const std::string& name, const ImageInfo& info, int bands,
                     const OutputFormat& format);

/// For the mask of pixels that have this coding.
Coding mask_coding(const Coding& pixels);

}  // namespace millrace::formats::tiff
