#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "device/codecs/encoder.hpp"
#include "device/device.hpp"
#include "tests/support/pictures.hpp"

namespace millrace::test {

using ByteString = std::vector<std::byte>;

/// The device that MILLRACE_TEST_DEVICE names: cpu, which is the default, gpu or an index.
device::Device& test_device();

struct EncodedTile {
  ByteString bytes;
  bool for_host = false;

  bool operator==(const EncodedTile&) const = default;
};

struct EncoderOptions {
  bool sift = false;
  std::optional<std::int64_t> group_items;
};

/// A TileEncoder on the test device, with all that it needs.
class EncoderFixture {
 public:
  EncoderFixture(const TileFormat& format, Size largest_chunk, const EncoderOptions& options = {});

  /// Also checks that nothing was written past the stated worst case.
  std::vector<EncodedTile> encode(const Picture& chunk);

  const device::TileEncoder& encoder() const { return encoder_; }

 private:
  TileFormat format_;
  memory::Governor governor_;
  memory::Ledger ledger_;
  memory::Grant grant_;
  device::Allocator allocator_;
  cl::CommandQueue queue_;
  device::TileEncoder encoder_;
};

TileFormat format_of(const Picture& picture, Size tile);
Picture part_of(const Picture& picture, Rect rect);

/// Applies the host's predictor to each tile.
std::vector<ByteString> predicted_tiles(const Picture& picture, Size tile);

/// Deflates a picture as one chunk, and checks that zlib and libdeflate both inflate each stream to
/// the host's predicted bytes.
std::vector<EncodedTile> deflate_and_check(const Picture& picture, Size tile,
                                           const EncoderOptions& options = {});

/// The total size of a picture's tiles for each value of the `encoder` key.
struct EncodedSizes {
  std::int64_t host = 0;
  std::int64_t device = 0;
  std::int64_t automatic = 0;
  std::int64_t tiles = 0;
  std::int64_t tiles_for_host = 0;

  double ratio_to_host(std::int64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(host);
  }
};

EncodedSizes encoded_sizes(const Picture& picture, Size tile);

}  // namespace millrace::test
