#include "tests/codecs/decoder_fixture.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "formats/compression/codec.hpp"
#include "formats/jpeg/reader.hpp"
#include "plan/codegen/codecs.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

constexpr memory::Bytes decoder_budget{8 * gib, 8 * gib};

std::unique_ptr<formats::BlockReader> jpeg_reader(const storage::File& file,
                                                  const plan::BlockFormat& format) {
  return formats::jpeg::make_reader(file, {format.block, format.block}, format.bands);
}

/// Block N is stream N, which has a file to itself.
class StreamList final : public formats::BlockReader {
 public:
  StreamList(const plan::BlockFormat& format, const std::vector<ByteString>& streams)
      : format_(format) {
    std::ranges::transform(streams, std::back_inserter(files_), file_of);
  }

  void read(std::int64_t /*index*/, std::span<std::byte> /*pixels*/) override {
    FAIL("a device's decoder only locates blocks");
  }

  std::vector<formats::StreamPiece> locate(std::int64_t index) override {
    const storage::File& file = files_.at(index);
    if (!format_.is_jpeg()) {
      return {{.file = &file, .bytes = file.size_bytes(), .rows = format_.block.height}};
    }
    try {
      return jpeg_reader(file, format_)->locate(0);
    } catch (const Error&) {
      return {};  // Its header states another size.
    }
  }

 private:
  plan::BlockFormat format_;
  std::deque<storage::File> files_;
};

}  // namespace

storage::File file_of(const ByteString& bytes) {
  storage::File file(memfd_create("stream", MFD_CLOEXEC), "stream");
  file.write(0, bytes);
  return file;
}

DecoderFixture::DecoderFixture(const plan::BlockFormat& format, std::int64_t batch_blocks,
                               std::int64_t group_items)
    : format_(format),
      grant_(governor_, decoder_budget, decoder_budget, ledger_, {}),
      allocator_(test_device().context(), test_device().buffer_pool(), grant_),
      // The room for twice the blocks lets noise through, which the host would otherwise get.
      decoder_(allocator_, test_device().compile(codegen::generate_decoder(format.streams.codec)),
               {.format = format, .batch_blocks = 2 * batch_blocks, .cache_blocks = batch_blocks},
               nullptr, group_items),
      offsets_(allocator_.on_device(sizeof(std::uint32_t), "test")),
      samples_(allocator_.on_device(format.block_bytes(), "test")) {}

std::vector<Decoding> DecoderFixture::decode(formats::BlockReader& reader, const Grid& grid,
                                             const std::vector<std::int64_t>& indices) {
  device::BlockBatch batch;
  for (const std::int64_t index : indices) {
    batch.blocks.push_back({index, std::ssize(indices) - 1 - std::ssize(batch.blocks)});
  }
  decoder_.decode(reader, batch);

  const cl::CommandQueue& queue = allocator_.compute_queue();
  std::vector<Decoding> blocks;
  for (const auto& [index, entry, result] : batch.blocks) {
    Decoding& pixels = blocks.emplace_back();
    if (result == device::BlockRequest::Result::decoded) {
      const auto offset = static_cast<std::uint32_t>(entry * format_.block_bytes());
      queue.enqueueWriteBuffer(offsets_.memory, CL_TRUE, 0, sizeof(offset), &offset);
      decoder_.gather(grid.rect(index), offsets_, samples_);
      ByteString& bytes = pixels.emplace(grid.rect(index).area() * format_.pixel_bytes());
      queue.enqueueReadBuffer(samples_.memory, CL_TRUE, 0, bytes.size(), bytes.data());
    }
  }
  return blocks;
}

std::vector<Decoding> DecoderFixture::decode(const std::vector<ByteString>& streams) {
  StreamList reader(format_, streams);
  std::vector<std::int64_t> indices(streams.size());
  std::iota(indices.begin(), indices.end(), 0);
  const Size block = format_.block;
  return decode(reader, {{block.width, block.height * std::ssize(streams)}, block}, indices);
}

plan::BlockFormat plain_format(StreamFormat::Codec codec, Size block, int bands) {
  return {{codec, block.height, bands}, block, bands};
}

Decoding decode_on_host(const plan::BlockFormat& format, const ByteString& stream) {
  ByteString pixels(format.block_bytes());
  if (format.is_jpeg()) {
    try {
      jpeg_reader(file_of(stream), format)->read(0, pixels);
      return pixels;
    } catch (const Error&) {
      return std::nullopt;
    }
  }
  const formats::Decoding& codec = format.streams.codec == StreamFormat::Codec::lzw
                                       ? formats::lzw_decoding
                                       : formats::deflate_decoding;
  return codec.make()->decode(stream, pixels).bytes == std::ssize(pixels) ? Decoding(pixels)
                                                                          : std::nullopt;
}

void check_same_pixels(const plan::BlockFormat& format, const std::vector<ByteString>& streams,
                       std::int64_t group_items) {
  const std::vector<Decoding> decoded =
      DecoderFixture(format, std::ssize(streams), group_items).decode(streams);
  for (std::size_t index = 0; index < streams.size(); ++index) {
    CAPTURE(group_items, index);
    REQUIRE(decoded[index].has_value());
    REQUIRE((decoded[index] == decode_on_host(format, streams[index])));
  }
}

}  // namespace millrace::test
