#include "device/codecs/codec_tests.hpp"

#include <sys/mman.h>

#include <random>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "device/codecs/decoder.hpp"
#include "device/codecs/encoder.hpp"
#include "formats/compression/codec.hpp"
#include "formats/jpeg/encoder.hpp"
#include "formats/jpeg/reader.hpp"
#include "formats/tiff/rows.hpp"
#include "plan/codegen/codecs.hpp"

namespace millrace::device {
namespace {

using Bytes = std::vector<std::byte>;

constexpr Size test_size{160, 144};
constexpr int test_bands = 3;
constexpr formats::tiff::RowFormat test_rows{test_size.width, test_bands, 1, Predictor::horizontal};
constexpr JpegSettings test_jpeg{.quality = 85, .is_ycbcr = true, .subsampling = 2};

/// Makes an image as the predictor would leave it, with thirds of small values, noise and long
/// runs.
Bytes test_differences() {
  std::minstd_rand random;  // NOLINT(*-msc*): the test must be repeatable.
  Bytes differences(test_size.area() * test_bands);
  const std::size_t third = differences.size() / 3;
  for (std::size_t index = 0; index < differences.size(); ++index) {
    const bool is_in_run = index > 2 * third && index % 700 > 0;
    differences[index] =
        static_cast<std::byte>(is_in_run ? 0 : random() % (index < third ? 9 : 256));
  }
  return differences;
}

Bytes test_pixels() {
  Bytes pixels = test_differences();
  formats::tiff::RowCoder coder(test_rows);
  for (std::int64_t row = 0; row < test_size.height; ++row) {
    coder.decode(&pixels[row * test_rows.bytes()]);
  }
  return pixels;
}

storage::File file_in_memory(std::span<const std::byte> bytes) {
  storage::File file(memfd_create("self-test", MFD_CLOEXEC), "the self-test's file");
  file.write(0, bytes);
  return file;
}

storage::File host_jpeg() {
  Bytes pixels = test_pixels();
  formats::jpeg::Encoder encoder(test_jpeg, test_size, test_bands);
  return file_in_memory(
      encoder.encode(PixelView::tight(pixels.data(), Rect::of(test_size), test_bands)));
}

std::unique_ptr<formats::BlockReader> jpeg_reader(const storage::File& file) {
  return formats::jpeg::make_reader(file, {test_size, test_size}, test_bands);
}

Bytes pixels_of(formats::BlockReader& reader) {
  Bytes pixels(test_size.area() * test_bands);
  reader.read(0, pixels);
  return pixels;
}

/// The test image as one stream of deflate or LZW.
class LosslessReader final : public formats::BlockReader {
 public:
  explicit LosslessReader(const formats::Encoding& encoding)
      : file_(file_in_memory(stream_of(encoding))) {}

  void read(std::int64_t /*index*/, std::span<std::byte> pixels) override {
    std::ranges::copy(test_pixels(), pixels.begin());
  }
  std::vector<formats::StreamPiece> locate(std::int64_t /*index*/) override {
    return {{.file = &file_, .bytes = file_.size_bytes(), .rows = test_size.height}};
  }

 private:
  static Bytes stream_of(const formats::Encoding& encoding) {
    const Bytes differences = test_differences();
    Bytes stream(encoding.worst_bytes(std::ssize(differences)));
    stream.resize(encoding.make(encoding.default_level)->encode(differences, stream));
    return stream;
  }

  storage::File file_;
};

class CodecTest {
 public:
  explicit CodecTest(Device& device) : device_(device) {}

  bool decodes(StreamFormat::Codec codec, formats::BlockReader& reader) {
    const StreamFormat streams{codec, test_size.height, test_bands, test_rows.predictor};
    BlockDecoder decoder(allocator_, device_.compile(codegen::generate_decoder(codec)),
                         {.format = {streams, test_size, test_bands}});
    BlockBatch batch{.blocks = {{}}};
    decoder.decode(reader, batch);
    // A new buffer is zeros, which is the offset of the only block.
    const Buffer offsets = allocator_.on_device(sizeof(std::uint32_t), "self-test");
    const Buffer samples = allocator_.on_device(test_size.area() * test_bands, "self-test");
    decoder.gather(Rect::of(test_size), offsets, samples);
    return batch.blocks.front().result == BlockRequest::Result::decoded &&
           download(samples) == pixels_of(reader);
  }

  /// Returns nothing if the packed buffer is malformed, or leaves the tile to the host.
  std::optional<Bytes> encode(const std::optional<JpegSettings>& jpeg) {
    const TileFormat format{.tile = test_size, .bands = test_bands, .jpeg = jpeg};
    TileEncoder encoder(allocator_, device_.compile(codegen::generate_encoder(format, false)),
                        format, test_size);
    const Bytes pixels = test_pixels();
    const std::vector<Buffer> buffers = allocator_.on_device(
        {std::ssize(pixels), plan::encoder_buffers(format, test_size).packed_bytes}, "self-test");
    allocator_.compute_queue().enqueueWriteBuffer(buffers[0].memory, CL_TRUE, 0, pixels.size(),
                                                  pixels.data());
    encoder.enqueue(buffers[0], test_size, buffers[1]);
    const Bytes packed = download(buffers[1]);
    const PackedTile tile = read_index(packed, 1).front();
    if (tile.for_host || tile.offset + tile.bytes > std::ssize(packed) ||
        std::cmp_less(tile.bytes, sizeof(JpegHuffmanTables))) {
      return std::nullopt;
    }
    return Bytes(packed.begin() + tile.offset, packed.begin() + tile.offset + tile.bytes);
  }

 private:
  static constexpr memory::Bytes budget{4 * mib, 4 * mib};

  Bytes download(const Buffer& buffer) {
    Bytes bytes(buffer.bytes);
    allocator_.compute_queue().enqueueReadBuffer(buffer.memory, CL_TRUE, 0, bytes.size(),
                                                 bytes.data());
    return bytes;
  }

  Device& device_;
  memory::Governor governor_;
  memory::Ledger ledger_;
  memory::Grant grant_{governor_, budget, budget, ledger_, {}};
  BufferPool pool_;
  Allocator allocator_{device_.context(), pool_, grant_};
};

bool inflates_to_test_image(const Bytes& stream) {
  Bytes inflated(test_size.area() * test_bands);
  return formats::deflate_decoding.make()->decode(stream, inflated).bytes > 0 &&
         inflated == test_differences();
}

bool is_host_jpeg(const Bytes& packed_tile) {
  formats::jpeg::Encoder encoder(test_jpeg, test_size, test_bands);
  return pixels_of(*jpeg_reader(file_in_memory(encoder.complete(packed_tile)))) ==
         pixels_of(*jpeg_reader(host_jpeg()));
}

bool passes_encoder_test(CodecTest& test, const std::optional<JpegSettings>& jpeg) {
  try {
    const std::optional<Bytes> tile = test.encode(jpeg);
    return tile && (jpeg ? is_host_jpeg(*tile) : inflates_to_test_image(*tile));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device) {
      throw;
    }
    return false;  // The host cannot read what the device wrote.
  }
}

}  // namespace

codegen::Code code_of_test(DeviceCodec codec) {
  if (codec < DeviceCodec::deflate) {
    return codegen::generate_decoder(static_cast<StreamFormat::Codec>(codec));
  }
  return codegen::generate_encoder(
      {.jpeg = codec == DeviceCodec::deflate ? std::nullopt : std::optional(test_jpeg)}, false);
}

bool passes_codec_test(Device& device, DeviceCodec codec) {
  using enum StreamFormat::Codec;
  try {
    device.compile(code_of_test(codec));
  } catch (const OutOfDeviceMemory&) {
    throw;
  } catch (const Error&) {
    return false;
  }
  CodecTest test(device);
  switch (codec) {
    case DeviceCodec::inflate:
      return test.decodes(deflate, *std::make_unique<LosslessReader>(formats::deflate_encoding));
    case DeviceCodec::lzw_decoder:
      return test.decodes(lzw, *std::make_unique<LosslessReader>(formats::lzw_encoding));
    case DeviceCodec::jpeg_decoder:
      return test.decodes(jpeg, *jpeg_reader(host_jpeg()));
    case DeviceCodec::deflate:
      return passes_encoder_test(test, std::nullopt);
    case DeviceCodec::jpeg_encoder:
      break;
  }
  return passes_encoder_test(test, test_jpeg);
}

}  // namespace millrace::device
