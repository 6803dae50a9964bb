#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "device/codecs/decoder.hpp"
#include "tests/codecs/encoder_fixture.hpp"

namespace millrace::test {

/// The pixels of a block, or nothing if its decoder did not accept it.
using Decoding = std::optional<ByteString>;

storage::File file_of(const ByteString& bytes);

/// A BlockDecoder on the test device, with all that it needs.
class DecoderFixture {
 public:
  DecoderFixture(const plan::BlockFormat& format, std::int64_t batch_blocks,
                 std::int64_t group_items);

  /// Decodes blocks as one batch.
  std::vector<Decoding> decode(formats::BlockReader& reader, const Grid& grid,
                               const std::vector<std::int64_t>& indices);
  /// Decodes streams as one batch. Each is a whole block.
  std::vector<Decoding> decode(const std::vector<ByteString>& streams);

  const device::BlockDecoder& decoder() const { return decoder_; }

 private:
  plan::BlockFormat format_;
  memory::Governor governor_;
  memory::Ledger ledger_;
  memory::Grant grant_;
  device::Allocator allocator_;
  device::BlockDecoder decoder_;
  device::Buffer offsets_;
  device::Buffer samples_;
};

/// One stream for each block of bytes, with no predictor.
plan::BlockFormat plain_format(StreamFormat::Codec codec, Size block, int bands = 1);

/// What the host makes of a stream that is a whole block.
Decoding decode_on_host(const plan::BlockFormat& format, const ByteString& stream);

/// Requires that the device accepts every stream, and gives the host's pixels.
void check_same_pixels(const plan::BlockFormat& format, const std::vector<ByteString>& streams,
                       std::int64_t group_items);

}  // namespace millrace::test
