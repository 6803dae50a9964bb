#include "device/codecs/decoder.hpp"

#include <algorithm>
#include <array>

#include "device/timeline.hpp"
#include "plan/commands.hpp"

namespace millrace::device {
namespace {

constexpr const char* decoder_owner = "decoder";

trace::Activity decoding(std::string_view kernel) {
  return {.lane = trace::Lane::decode, .name = kernel};
}

template <typename Record>
void write_records(const cl::CommandQueue& queue, const Buffer& to,
                   const std::vector<Record>& records) {
  queue.enqueueWriteBuffer(to.memory, CL_TRUE, 0, std::span(records).size_bytes(), records.data());
}

}  // namespace

BlockDecoder::BatchBuffers::BatchBuffers(Allocator& allocator, const plan::DecodedRead& read)
    : data(allocator.on_device(read.buffers().data_bytes, decoder_owner)),
      streams(
          allocator.on_device(read.buffers().pieces * plan::stream_record_bytes, decoder_owner)),
      pieces(allocator.on_device(read.buffers().pieces * plan::piece_record_bytes, decoder_owner)),
      staging(allocator, std::vector(2, read.buffers().staging_bytes), {}, 1),
      uploads(allocator.new_queue()) {
  if (read.format.is_jpeg()) {
    scans =
        allocator.on_device(read.buffers().pieces * std::int64_t{sizeof(JpegScan)}, decoder_owner);
  }
}

BlockDecoder::BlockDecoder(Allocator& allocator, const std::vector<CompiledKernel>& compiled,
                           const plan::DecodedRead& read, trace::Recorder* recorder,
                           std::optional<std::int64_t> group_items)
    : read_(read),
      recorder_(recorder),
      device_index_(allocator.context().info.index),
      is_gpu_(allocator.context().info.type == "gpu"),
      kernels_(allocator, compiled, recorder, group_items),
      cache_(allocator.on_device(read.buffers().cache_bytes, "tile cache")),
      scratch_(allocator.on_device(read.buffers().scratch_bytes, decoder_owner)) {
  if (read.format.is_jpeg()) {
    sections_ = allocator.on_device(read.buffers().sections * plan::jpeg_section_record_bytes,
                                    decoder_owner);
  }
  for (int count = 0; count < read.batches; ++count) {
    buffer_sets_.emplace_back(allocator, read);
  }
}

void BlockDecoder::decode(formats::BlockReader& reader, BlockBatch& batch) {
  std::optional<trace::Scope> reading(
      std::in_place, recorder_,
      trace::Activity{trace::Lane::read, "compressed blocks", batch.blocks.front().index,
                      std::ssize(batch.blocks) * read_.format.block_bytes()});
  BatchLayout layout(read_);
  std::vector<std::size_t> ends;  // Where each block's pieces end.
  for (const BlockRequest& block : batch.blocks) {
    layout.add_block(reader.locate(block.index), block.entry);
    ends.push_back(layout.pieces.size());
  }
  if (layout.streams.empty()) {
    return;
  }
  BatchBuffers& buffers = buffer_sets_.at(batch.buffer_set);
  if (checked_rows_ == 0) {
    upload_streams(buffers, layout);
  }
  layout.streams.front().checked_rows = checked_rows_;
  upload_records(buffers, layout);
  batch.reading_s = reading->seconds();
  reading.reset();

  const trace::Clock::time_point enqueued_at = trace::Clock::now();
  std::unique_lock lock(mutex_);
  const std::vector<TracedEvent> events =
      read_.format.is_jpeg() ? launch_jpeg(buffers, layout) : launch_lossless(buffers, layout);
  lock.unlock();
  kernels_.queue().flush();
  if (is_gpu_) {
    sleep_until_ended(events.back().event);
  }
  account_for(events, enqueued_at, batch);
  buffers.uploads.queue.enqueueReadBuffer(buffers.streams.memory, CL_TRUE, 0,
                                          std::span(layout.streams).size_bytes(),
                                          layout.streams.data());

  const auto is_refused = [&](const PieceRecord& piece) {
    return layout.streams[piece.stream].is_refused != 0;
  };
  for (std::size_t index = 0, first = 0; index < ends.size(); first = ends[index++]) {
    if (const auto pieces = std::span(layout.pieces).subspan(first, ends[index] - first);
        !pieces.empty()) {
      using enum BlockRequest::Result;
      batch.blocks[index].result = std::ranges::any_of(pieces, is_refused) ? refused : decoded;
    }
  }
  if (const StreamRecord& whole = layout.streams.front();
      read_.format.streams.whole_image_bytes > 0) {
    checked_rows_ = whole.is_refused != 0 ? 0 : std::max(checked_rows_, whole.end_row);
  }
}

/// The streams are read into one staging buffer while the other is uploaded.
void BlockDecoder::upload_streams(BatchBuffers& buffers, const BatchLayout& layout) {
  for (const formats::StreamPiece& source : layout.sources) {
    source.file->read_ahead(source.offset, source.bytes);
  }
  const std::vector<Buffer>& staging = buffers.staging[0].uploads;
  const std::int64_t step_bytes = staging.front().bytes;
  const std::int64_t all_bytes = layout.streams.back().offset + layout.sources.back().bytes;
  std::array<cl::Event, 2> uploaded;
  std::size_t stream = 0;
  for (std::int64_t first = 0; first < all_bytes; first += step_bytes) {
    const std::int64_t end = std::min(first + step_bytes, all_bytes);
    const std::size_t turn = first / step_bytes % 2;
    await(uploaded.at(turn));
    for (; stream < layout.streams.size() && layout.streams[stream].offset < end; ++stream) {
      const formats::StreamPiece& source = layout.sources[stream];
      const std::int64_t start = layout.streams[stream].offset;
      const std::int64_t from = std::max(start, first);
      const std::int64_t to = std::min(start + source.bytes, end);
      source.file->read(source.offset + from - start,
                        std::span(staging[turn].mapped + from - first, to - from));
      if (to < start + source.bytes) {
        break;
      }
    }
    buffers.uploads.queue.enqueueWriteBuffer(buffers.data.memory, CL_FALSE, first, end - first,
                                             staging[turn].mapped, nullptr, &uploaded.at(turn));
    buffers.uploads.queue.flush();
  }
  std::ranges::for_each(uploaded, await);
}

void BlockDecoder::upload_records(BatchBuffers& buffers, const BatchLayout& layout) {
  write_records(buffers.uploads.queue, buffers.streams, layout.streams);
  write_records(buffers.uploads.queue, buffers.pieces, layout.pieces);
  if (layout.sources.front().jpeg) {
    std::vector<JpegScan> scans(layout.sources.size());
    std::ranges::transform(layout.sources, scans.begin(),
                           [](const formats::StreamPiece& source) { return *source.jpeg; });
    write_records(buffers.uploads.queue, buffers.scans, scans);
  }
  // A blocking write may return while the driver still holds the bytes.
  buffers.uploads.queue.finish();
}

std::vector<TracedEvent> BlockDecoder::launch_lossless(const BatchBuffers& buffers,
                                                       const BatchLayout& layout) {
  const plan::BlockFormat& format = read_.format;
  const bool is_lzw = format.streams.codec == StreamFormat::Codec::lzw;
  const Size streams{std::ssize(layout.streams), 1};
  std::vector<TracedEvent> events{kernels_.launch_groups(
      decoding(is_lzw ? "lzw_phrases" : "inflate_symbols"), streams, buffers.streams, buffers.data,
      scratch_, format.stream_row_bytes(), format.stream_bytes())};
  if (!is_lzw) {
    events.push_back(
        kernels_.launch_groups(decoding("inflate_matches"), streams, buffers.streams, scratch_));
  }
  events.push_back(
      kernels_.launch_items(decoding("unpredict"),
                            {format.streams.rows * format.streams.bands, std::ssize(layout.pieces)},
                            buffers.streams, buffers.pieces, scratch_, cache_, format.block.width,
                            format.pixel_bytes(), format.streams.bands, traits(format.type).bytes,
                            format.streams.predictor, format.streams.is_swapped));
  return events;
}

std::vector<TracedEvent> BlockDecoder::launch_jpeg(const BatchBuffers& buffers,
                                                   const BatchLayout& layout) {
  enum class Step { guess, correct, link };  // As in kernels/codecs/jpeg/jpeg_synchronise.cl.
  const plan::BlockFormat& format = read_.format;
  const Size sections{layout.most_sections(), std::ssize(layout.streams)};
  std::vector<TracedEvent> events;
  if (checked_rows_ == 0) {
    for (const Step step : {Step::guess, Step::correct, Step::link}) {
      events.push_back(kernels_.launch_groups(
          decoding("jpeg_synchronise"), {step == Step::link ? 1 : sections.width, sections.height},
          buffers.streams, buffers.scans, buffers.data, sections_, step));
    }
  }
  events.push_back(kernels_.launch_groups(decoding("jpeg_inverse"), sections, buffers.streams,
                                          buffers.scans, buffers.data, sections_, scratch_));
  const std::int64_t rows = std::min(format.streams.rows, format.block.height);
  events.push_back(kernels_.launch_items(
      decoding("jpeg_pixels"),
      {format.block.width * divide_up(rows, plan::codec_item_rows), std::ssize(layout.pieces)},
      buffers.streams, buffers.pieces, scratch_, cache_, format.block.width, format.pixel_bytes(),
      buffers.scans));
  return events;
}

/// Waits for a batch's kernels, and records their times.
void BlockDecoder::account_for(const std::vector<TracedEvent>& events,
                               trace::Clock::time_point enqueued_at, BlockBatch& batch) const {
  for (const TracedEvent& traced : events) {
    const double seconds = await_seconds(traced.event);
    batch.kernels_s += seconds;
    batch.longest_launch_s = std::max(batch.longest_launch_s, seconds);
  }
  if (recorder_ == nullptr) {
    return;
  }
  DeviceClock clock;
  clock.observe_queued(enqueued_at,
                       events.front().event.getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>());
  clock.observe_ended(trace::Clock::now(),
                      events.back().event.getProfilingInfo<CL_PROFILING_COMMAND_END>());
  for (auto [activity, event] : events) {
    activity.index = batch.blocks.front().index;
    activity.pixels = std::ssize(batch.blocks) * read_.format.block.area();
    activity.device = device_index_;
    recorder_->add_device_span(activity,
                               clock.on_host(event.getProfilingInfo<CL_PROFILING_COMMAND_START>()),
                               clock.on_host(event.getProfilingInfo<CL_PROFILING_COMMAND_END>()));
  }
}

void BlockDecoder::store(std::int64_t entry, std::span<const std::byte> pixels) {
  kernels_.queue().enqueueWriteBuffer(cache_.memory, CL_TRUE, entry * read_.format.block_bytes(),
                                      pixels.size(), pixels.data());
}

TracedEvent BlockDecoder::gather(const Rect& pixels, const Buffer& offsets, const Buffer& samples) {
  const Size block = read_.format.block;
  const std::int64_t pixel_bytes = read_.format.pixel_bytes();
  const std::int64_t left = pixels.x % block.width;
  const std::scoped_lock lock(mutex_);
  return kernels_.launch_items(
      {.lane = trace::Lane::compute, .name = "gather_blocks", .pixels = pixels.area()},
      {pixels.width * pixel_bytes, divide_up(pixels.height, plan::codec_item_rows)}, cache_,
      offsets, samples,
      plan::int4(left * pixel_bytes, pixels.y % block.height, pixels.width * pixel_bytes,
                 pixels.height),
      plan::int4(block.width * pixel_bytes, block.height,
                 divide_up(left + pixels.width, block.width), 0));
}

}  // namespace millrace::device
