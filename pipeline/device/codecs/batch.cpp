#include "device/codecs/batch.hpp"

#include <algorithm>

namespace millrace::device {
namespace {

static_assert(sizeof(StreamRecord) == plan::stream_record_bytes);
static_assert(sizeof(PieceRecord) == plan::piece_record_bytes);

std::uint32_t narrow(std::int64_t number) {
  return static_cast<std::uint32_t>(number);
}

}  // namespace

void BatchLayout::add_block(const std::vector<formats::StreamPiece>& located, std::int64_t entry) {
  const std::size_t first_piece = pieces.size();
  const std::size_t stream_count = streams.size();
  const StreamRecord last_stream = streams.empty() ? StreamRecord{} : streams.back();
  // The kernels count the bits of a stream in 32 bits, unless it is a whole image.
  const std::int64_t most_bytes = std::max(format_.streams.whole_image_bytes, 256 * mib);
  for (const formats::StreamPiece& piece : located) {
    if (piece.bytes <= most_bytes) {
      add_piece(piece, entry);
    }
    if (piece.bytes > most_bytes || !has_room()) {
      pieces.resize(first_piece);
      streams.resize(stream_count);
      sources.resize(stream_count);
      if (stream_count > 0) {
        streams.back() = last_stream;
      }
      return;
    }
  }
}

void BatchLayout::add_piece(const formats::StreamPiece& piece, std::int64_t entry) {
  const bool is_new_stream = streams.empty() || format_.streams.whole_image_bytes == 0;
  if (is_new_stream) {
    const Usage used = usage();
    streams.push_back({.offset = narrow(used.data_bytes),
                       .bytes = narrow(piece.bytes),
                       .scratch = narrow(used.scratch_bytes),
                       .first_row = narrow(piece.first_row),
                       .first_section = narrow(used.sections)});
    sources.push_back(piece);
  }
  std::int64_t first_row = piece.first_row;
  std::int64_t end_row = piece.first_row + piece.rows;
  if (piece.jpeg && format_.streams.whole_image_bytes == 0) {
    // Damage may show only at the end of a tile, so its rows below the image are decoded too.
    end_row = piece.jpeg->height;
  } else if (piece.jpeg) {
    // Upsampling looks one row further each way, and whole MCUs are decoded.
    const std::int64_t mcu_rows = piece.jpeg->mcu_size().height;
    first_row = std::max<std::int64_t>(first_row - 1, 0) / mcu_rows * mcu_rows;
    end_row = std::min<std::int64_t>(round_up(end_row + 1, mcu_rows), piece.jpeg->height);
  }
  StreamRecord& stream = streams.back();
  stream.first_row = std::min(stream.first_row, narrow(first_row));
  stream.end_row = std::max(stream.end_row, narrow(end_row));
  pieces.push_back({narrow(std::ssize(streams) - 1), narrow(piece.first_row), narrow(piece.rows),
                    narrow(entry * format_.block_bytes() +
                           piece.block_row * format_.block.width * format_.pixel_bytes() +
                           piece.first_band * traits(format_.type).bytes)});
}

BatchLayout::Usage BatchLayout::usage() const {
  if (streams.empty()) {
    return {};
  }
  const StreamRecord& last = streams.back();
  const JpegScan* scan = sources.back().jpeg.get();
  const std::int64_t scratch_bytes = scan != nullptr
                                         ? 64 * scan->blocks_in_rows(last.end_row - last.first_row)
                                         : format_.cells_bytes();
  return {
      last.offset + round_up(last.bytes, 4), last.scratch + scratch_bytes,
      scan != nullptr ? last.first_section + divide_up(last.bytes, plan::jpeg_section_bytes) : 0};
}

bool BatchLayout::has_room() const {
  const Usage used = usage();
  return used.data_bytes <= buffers_.data_bytes && used.scratch_bytes <= buffers_.scratch_bytes &&
         used.sections <= buffers_.sections && std::ssize(pieces) <= buffers_.pieces;
}

std::int64_t BatchLayout::most_sections() const {
  return divide_up(std::ranges::max(streams, {}, &StreamRecord::bytes).bytes,
                   plan::jpeg_section_bytes);
}

}  // namespace millrace::device
