#pragma once

#include <zlib.h>

#include <cstdint>
#include <vector>

#include "formats/compression/codec.hpp"
#include "tests/codecs/encoder_fixture.hpp"

// Compressed streams from the libraries that users' files come from.
namespace millrace::test {

/// Runs of one value, noise, a photograph's differences, text-like repeats, symbols so uneven that
/// their codes are as long as allowed, repeats at the greatest distance, and all of those in turn.
std::vector<ByteString> varied_contents(std::int64_t bytes);

struct ZlibSettings {
  int level = 6;
  int strategy = Z_DEFAULT_STRATEGY;
  int memory_level = 8;    ///< A lower one makes shorter blocks.
  int flush = Z_NO_FLUSH;  ///< Applied after each third of the content.
};

ByteString zlib_stream(const ByteString& content, const ZlibSettings& settings = {});
ByteString own_stream(const formats::Encoding& encoding, const ByteString& content, int level = 0);

struct LibjpegSettings {
  int quality = 85;
  Size luma_sampling{1, 1};
  Size chroma_sampling{1, 1};
  int restart_mcus = 0;
  bool optimises = false;
  bool keeps_rgb = false;
  bool is_progressive = false;
};

ByteString libjpeg_stream(const Picture& picture, const LibjpegSettings& settings = {});

/// Pictures of one colour, noise, a photograph's grain, and sharp edges of full contrast.
std::vector<Picture> varied_pictures(Size size, int bands);

}  // namespace millrace::test
