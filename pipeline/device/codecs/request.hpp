#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace millrace::device {

/// A block that a device is asked to decode into its tile cache.
struct BlockRequest {
  enum class Result {
    decoded,
    skipped,  ///< The block is absent, too long, or of a kind that the device does not take.
    refused   ///< The kernels found it damaged, unusual or slow to decode.
  };

  std::int64_t index = 0;
  std::int64_t entry = 0;  ///< The number of its entry in the cache.
  Result result = Result::skipped;
};

/// Blocks that are decoded together, and how long that took.
struct BlockBatch {
  int buffer_set = 0;  ///< Below plan::DecodedRead::batches. Batches in flight have different ones.
  std::vector<BlockRequest> blocks;
  double reading_s = 0;  ///< The host's time to read and upload the streams.
  double kernels_s = 0;
  double longest_launch_s = 0;

  std::int64_t count(BlockRequest::Result result) const {
    return std::ranges::count(blocks, result, &BlockRequest::result);
  }
};

}  // namespace millrace::device
