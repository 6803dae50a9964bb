#include "device/codecs/encoder.hpp"

#include <span>

#include "core/error.hpp"
#include "formats/jpeg/encoder.hpp"
#include "plan/commands.hpp"
#include "plan/encoding.hpp"

namespace millrace::device {
namespace {

trace::Activity encoding(std::string_view kernel, Size chunk) {
  return {.lane = trace::Lane::deflate, .name = kernel, .pixels = chunk.area()};
}

}  // namespace

TileEncoder::TileEncoder(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
                         const TileFormat& format, Size largest_chunk, trace::Recorder* recorder,
                         std::optional<std::int64_t> group_items)
    : format_(format), kernels_(allocator, compiled, recorder, group_items) {
  ensure(plan::can_encode(format, largest_chunk), "the device can encode the chunk");
  scratch_ = allocator.on_device(plan::encoder_buffers(format, largest_chunk).scratch, "encoder");
  if (format.jpeg) {
    const JpegScan scan = formats::jpeg::Encoder(*format.jpeg, format.tile, format.bands).scan();
    kernels_.queue().enqueueWriteBuffer(scratch_.back().memory, CL_TRUE, 0, sizeof(scan), &scan);
  }
}

std::vector<TracedEvent> TileEncoder::enqueue(const Buffer& samples, Size chunk,
                                              const Buffer& packed) {
  const plan::EncoderBuffers needed = plan::encoder_buffers(format_, chunk);
  ensure(samples.bytes >= chunk.area() * format_.pixel_bytes() &&
             scratch_[0].bytes >= needed.scratch[0] && packed.bytes >= needed.packed_bytes,
         "the buffers hold the chunk that is encoded");
  return format_.jpeg ? encode_jpeg(samples, chunk, packed) : deflate(samples, chunk, packed);
}

std::vector<TracedEvent> TileEncoder::deflate(const Buffer& samples, Size chunk,
                                              const Buffer& packed) {
  const Buffer& predicted = scratch_[0];
  const Buffer& records = scratch_[1];
  const std::int64_t tiles = format_.streams_in(chunk);
  const Size blocks{tiles * plan::deflate_blocks_per_tile(format_), 1};
  const std::int64_t tile_bytes = format_.stream_bytes();
  std::vector<TracedEvent> events{kernels_.launch_groups(
      encoding("deflate_survey", chunk), blocks, predicted, records, tile_bytes, packed,
      plan::encoder_buffers(format_, chunk).packed_bytes / 4, samples,
      chunk.width * format_.pixel_bytes(), chunk.height, format_.tile.height,
      traits(format_.type).bytes, format_.bands)};
  if (kernels_.has("deflate_sift")) {
    events.push_back(kernels_.launch_groups(encoding("deflate_sift", chunk), blocks, predicted,
                                            records, tile_bytes));
  }
  events.push_back(kernels_.launch_groups(encoding("deflate_place", chunk), {1, 1}, records,
                                          tile_bytes, packed, tiles));
  events.push_back(kernels_.launch_groups(encoding("deflate_write", chunk), blocks, predicted,
                                          records, tile_bytes, packed));
  return events;
}

std::vector<TracedEvent> TileEncoder::encode_jpeg(const Buffer& samples, Size chunk,
                                                  const Buffer& packed) {
  const Buffer& blocks = scratch_[0];
  const Buffer& records = scratch_[1];
  const Buffer& codes = scratch_[2];
  const Buffer& scan = scratch_[3];
  const std::int64_t tiles = format_.streams_in(chunk);
  const bool are_streams = !format_.jpeg.value().is_one_file;
  const plan::Int4 shape = plan::int4(chunk.width, chunk.height, are_streams ? 1 : 0, 0);
  const std::int64_t room_bytes = round_up(format_.tile_bytes(), 4);
  return {kernels_.launch_items(encoding("jpeg_forward", chunk),
                                {plan::jpeg_blocks_per_tile(format_), tiles}, scan, samples, shape,
                                blocks),
          kernels_.launch_groups(encoding("jpeg_code", chunk), {tiles, 1}, scan, shape, blocks,
                                 records, codes, room_bytes, are_streams),
          kernels_.launch_groups(encoding("jpeg_pack", chunk), {tiles, 1}, scan, samples, shape,
                                 records, codes, room_bytes, packed)};
}

std::vector<TracedEvent> TileEncoder::download(const cl::CommandQueue& queue, Size chunk,
                                               const Buffer& packed, std::byte* to) const {
  std::vector<TracedEvent> events;
  const auto copy = [&](std::string_view name, std::int64_t begin, std::int64_t end) {
    ensure(begin < end && end <= packed.bytes, "packed tiles lie inside their buffer");
    cl::Event copied;
    queue.enqueueReadBuffer(packed.memory, CL_FALSE, begin, end - begin, to + begin, nullptr,
                            &copied);
    await(copied);
    events.push_back({{.lane = trace::Lane::download, .name = name, .bytes = end - begin}, copied});
  };
  const std::int64_t tiles = format_.streams_in(chunk);
  copy("index", 0, index_bytes(tiles));
  copy("encoded tiles", index_bytes(tiles),
       packed_bytes(read_index(std::span(to, packed.bytes), tiles)));
  return events;
}

}  // namespace millrace::device
