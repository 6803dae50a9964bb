#include "io/tiff/tiff_source.hpp"

#include <algorithm>
#include <utility>

#include "io/image_rules.hpp"
#include "io/tiff/description.hpp"
#include "io/tiff/metadata_tags.hpp"
#include "io/tiff/storage.hpp"
#include "io/tiff/tag_reader.hpp"

namespace millrace::io::tiff {
namespace {

/// A tile is a block. Uncompressed strips can be cut at any row; compressed ones are only joined.
Size choose_block(const Storage& storage, const ImageInfo& info) {
  const Size segment = storage.segments.block;
  if (storage.tiled) {
    return segment;
  }
  if (storage.decoding == nullptr) {
    return {segment.width, rows_per_block(info)};
  }
  // Whole strips even past the image's last row, as some writers pad the last strip.
  return {segment.width, round_up(rows_per_block(info), segment.height)};
}

std::int64_t longest_stream_bytes(const Storage& storage) {
  return std::ranges::max(storage.extents, {}, &Extent::bytes).bytes;
}

void restore_bit_order(const Storage& storage, std::span<std::byte> bytes) {
  if (storage.bits_reversed) {
    TIFFReverseBits(reinterpret_cast<std::uint8_t*>(bytes.data()), std::ssize(bytes));
  }
}

class TiffReader final : public BlockReader {
 public:
  TiffReader(const File& file, const Storage& storage, const Grid& blocks,
             std::int64_t stream_bytes)
      : file_(file),
        storage_(storage),
        blocks_(blocks),
        rows_(storage.rows),
        decoder_(storage.decoding ? storage.decoding->make() : nullptr),
        stream_(stream_bytes) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const std::int64_t row_bytes = storage_.rows.bytes();
    ensure(index >= 0 && index < blocks_.count(), "the block exists");
    ensure(std::ssize(pixels) >= blocks_.block.height * row_bytes, "there is room for a block");
    const Rect block = blocks_.rect(index);
    if (decoder_) {
      read_compressed(block, pixels);
    } else {
      read_uncompressed(block, pixels.first(block.height * row_bytes));
    }
    for (std::int64_t row = 0; row < block.height; ++row) {
      rows_.decode(pixels.data() + row * row_bytes);
    }
  }

 private:
  /// Strips that follow each other in the file are fetched together.
  void read_uncompressed(const Rect& block, std::span<std::byte> pixels) const {
    std::span<std::byte> rest = pixels;
    Extent pending;
    for (const std::int64_t segment : storage_.segments.touching(block)) {
      const Rect whole = storage_.segments.rect(segment);
      const Rect part = intersection(whole, block);
      const std::int64_t offset =
          storage_.extents[segment].offset + (part.y - whole.y) * storage_.rows.bytes();
      if (offset != pending.offset + pending.bytes) {
        file_.read(pending.offset, rest.first(pending.bytes));
        rest = rest.subspan(pending.bytes);
        pending = {offset, 0};
      }
      pending.bytes += part.height * storage_.rows.bytes();
    }
    file_.read(pending.offset, rest);
    restore_bit_order(storage_, pixels);
  }

  void read_compressed(const Rect& block, std::span<std::byte> pixels) {
    const std::int64_t segment_bytes = storage_.segments.block.height * storage_.rows.bytes();
    for (const std::int64_t segment : storage_.segments.touching(block)) {
      decode_segment(segment, pixels.first(segment_bytes));
      pixels = pixels.subspan(segment_bytes);
    }
  }

  void decode_segment(std::int64_t segment, std::span<std::byte> room) {
    const Extent extent = storage_.extents[segment];
    const std::span<std::byte> stream = std::span(stream_).first(extent.bytes);
    file_.read(extent.offset, stream);
    restore_bit_order(storage_, stream);
    const Decoded decoded = decoder_->decode(stream, room);
    if (decoded.fault == Decoded::Fault::corrupt) {
      fail_segment(segment, "is corrupt");
    }
    if (decoded.fault == Decoded::Fault::overlong) {
      fail_segment(segment, "holds too many pixels");
    }
    if (decoded.bytes < storage_.needed_bytes(segment)) {
      fail_segment(segment, "holds too few pixels");
    }
  }

  [[noreturn]] void fail_segment(std::int64_t segment, std::string_view problem) const {
    file_.fail("the file is damaged: the {} data of {} {} {}", storage_.decoding->name,
               storage_.segment_name(), segment, problem);
  }

  const File& file_;
  const Storage& storage_;
  Grid blocks_;
  RowCoder rows_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<std::byte> stream_;
};

class TiffSource final : public Source {
 public:
  explicit TiffSource(File file) : file_(std::move(file)) {
    TagReader tags(file_);
    const Decoding* decoding = read_decoding(tags);
    header_.info = describe_image(tags);
    header_.unread_metadata = read_metadata_tags(tags, header_.info);
    header_.format = TIFFIsBigTIFF(tags.handle()) != 0 ? "BigTIFF" : "TIFF";
    header_.compression = decoding ? decoding->name : "none";
    storage_ = read_storage(tags, header_.info, decoding);
    check_single_plane(tags, header_.info);

    header_.layout.grid = {header_.info.size, choose_block(storage_, header_.info)};
    if (decoding) {
      header_.layout.is_compressed = true;
      stream_bytes_ = longest_stream_bytes(storage_);
      header_.layout.worker_bytes =
          stream_bytes_ + decoding->state_bytes + RowCoder::scratch_bytes(storage_.rows);
    }
  }

  const Header& header() const override { return header_; }

  std::unique_ptr<BlockReader> reader() const override {
    return std::make_unique<TiffReader>(file_, storage_, header_.layout.grid, stream_bytes_);
  }

 private:
  File file_;
  Header header_;
  Storage storage_;
  std::int64_t stream_bytes_ = 0;
};

class TiffFile final : public ImageFile {
 public:
  explicit TiffFile(File file) : file_(std::move(file)) {}

  const Planes& planes() const override { return planes_; }
  std::unique_ptr<Source> open_plane(std::int64_t /*page*/) override {
    return std::make_unique<TiffSource>(file_.duplicate());
  }

 private:
  File file_;
  Planes planes_;
};

}  // namespace

bool recognises(const File& file) {
  using namespace std::string_view_literals;
  const std::string start = file.peek(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

std::unique_ptr<ImageFile> open_image(File file, const ReadOptions& /*options*/) {
  return std::make_unique<TiffFile>(std::move(file));
}

}  // namespace millrace::io::tiff
