#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "device/deflater.hpp"
#include "device/device.hpp"
#include "tests/support/pictures.hpp"

namespace millrace::test {

using ByteString = std::vector<std::byte>;

/// The device that MILLRACE_TEST_DEVICE names: cpu, which is the default, gpu or an index.
device::Device& test_device();

struct DeflatedTile {
  ByteString bytes;
  bool for_host = false;

  bool operator==(const DeflatedTile&) const = default;
};

struct DeflateOptions {
  bool sift = false;
  std::optional<std::int64_t> group_items;
};

/// A Deflater on the test device, with all that it needs.
class DeflateFixture {
 public:
  DeflateFixture(const TileFormat& format, Size largest_chunk, const DeflateOptions& options = {});

  /// Also checks that nothing was written past the stated worst case.
  std::vector<DeflatedTile> deflate(const Picture& chunk);

  const device::Deflater& deflater() const { return deflater_; }

 private:
  TileFormat format_;
  memory::Governor governor_;
  memory::Ledger ledger_;
  memory::Grant grant_;
  device::Allocator allocator_;
  cl::CommandQueue queue_;
  device::Deflater deflater_;
};

TileFormat format_of(const Picture& picture, Size tile);
Picture part_of(const Picture& picture, Rect rect);

/// Applies the host's predictor to each tile.
std::vector<ByteString> predicted_tiles(const Picture& picture, Size tile);

/// Deflates a picture as one chunk, and checks that zlib and libdeflate both inflate each stream to
/// the host's predicted bytes.
std::vector<DeflatedTile> deflate_and_check(const Picture& picture, Size tile,
                                            const DeflateOptions& options = {});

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
