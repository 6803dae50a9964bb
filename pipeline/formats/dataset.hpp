#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/blocks.hpp"
#include "core/error.hpp"
#include "core/image_info.hpp"
#include "core/jpeg_scan.hpp"
#include "core/output_format.hpp"
#include "core/packed_tiles.hpp"
#include "core/pixel_view.hpp"
#include "core/read_options.hpp"
#include "objects/workspace.hpp"
#include "storage/file.hpp"

// The interfaces through which a run reads and writes pixels, whatever holds them.
//
//             the whole image   one plane     one thread's codec
//   reading   Dataset           BlockSource   BlockReader
//   writing   DatasetWriter     BlockSink     BlockWriter
namespace millrace::formats {

/// The rows of one compressed stream that lie in one block.
struct StreamPiece {
  const storage::File* file = nullptr;
  std::int64_t offset = 0;  ///< Where the stream starts. That of a JPEG starts after its headers.
  std::int64_t bytes = 0;
  std::int64_t first_row = 0;  ///< Counted in the stream. Only a JPEG has more than one piece.
  std::int64_t rows = 0;
  std::int64_t block_row = 0;  ///< Where the rows go in their block.
  int first_band = 0;
  std::shared_ptr<const JpegScan> jpeg;
};

/// Decodes the blocks of one BlockSource, for one thread at a time. It holds at most
/// BlockLayout::worker_bytes, and must not outlive its BlockSource.
class BlockReader {
 public:
  virtual ~BlockReader() = default;

  /// Fills `pixels`, which has room for a whole block: interleaved samples of the image's type,
  /// in rows of the grid's block width. What lies outside the image may be left as it was.
  /// The reader of a sequential source takes rising indices only, and may skip some.
  virtual void read(std::int64_t index, std::span<std::byte> pixels) = 0;

  /// Finds the streams of a block, for a device to decode as BlockLayout::streams describes.
  /// Returns none if only read() can decode the block, as when it is absent or a header is unusual.
  virtual std::vector<StreamPiece> locate(std::int64_t /*index*/) { return {}; }
};

/// All that is known of a plane before any of its pixels is decoded.
struct Header {
  ImageInfo info;
  BlockLayout layout;
  std::string format;       ///< "TIFF", "BigTIFF", "PNG" and so on.
  std::string compression;  ///< Empty where the format has no choice of compression.
  /// The names of metadata that the file holds and no output will, such as "georeferencing".
  std::vector<std::string> unread_metadata;
  /// The sizes of the levels that ReadOptions::level can choose. Empty if there is only one.
  std::vector<Size> levels;
  /// The levels cover the same ground as the image, and are meant to be means of its valid samples.
  bool has_averaged_levels = false;

  std::int64_t block_bytes() const { return layout.grid.block.area() * info.pixel_bytes(); }
};

/// One open plane. Opening it decodes nothing and takes no memory for pixels.
class BlockSource {
 public:
  virtual ~BlockSource() = default;

  virtual const Header& header() const = 0;

  /// Thread-safe. Readers work in parallel. Each reader of a sequential source starts at the top.
  virtual std::unique_ptr<BlockReader> reader() const = 0;

  /// A block of a source whose layout says `is_in_place`, which needs no reader. The caller must
  /// not write to it.
  virtual PixelView view(std::int64_t /*index*/) const { return {}; }

  /// Starts to bring a block's stored bytes from the disk into the system's cache, and returns how
  /// many they are, or 0 if the source cannot tell. Thread-safe.
  virtual std::int64_t read_ahead(std::int64_t /*index*/) const { return 0; }

  /// False while another pass has yet to write the block. Thread-safe.
  virtual bool is_ready(std::int64_t /*index*/) const { return true; }

  /// Opens the mask of a plane whose header says `masked`: one uint8 band of the same size, which
  /// is 0 at nodata. The mask may outlive this source.
  virtual std::unique_ptr<BlockSource> open_mask() const { return nullptr; }
};

/// An open image and its planes, for one thread at a time.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual const Planes& planes() const = 0;

  /// Opens plane `page`, which is below Planes::count. A plane costs the same to open wherever it
  /// is in the file, may be opened again, and may outlive the dataset.
  virtual std::unique_ptr<BlockSource> open_plane(std::int64_t page) = 0;

  /// Throws ErrorKind::file if the image has been written to since it was opened. A run calls this
  /// after its last read, before it publishes a result. DriverTable::open() provides it for files.
  virtual void check_unchanged() const {}
};

/// Encodes and stores the blocks of one BlockSink, for one thread at a time. It holds at most
/// BlockLayout::worker_bytes, and must not outlive its BlockSink.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  /// Prepares a block for write(). `pixels` covers Grid::rect(index), is not changed, and stays
  /// valid until write() returns.
  virtual void encode(std::int64_t index, const PixelView& pixels) = 0;

  /// Prepares a block that a device has encoded, if BlockLayout::packed_writers allows that.
  /// Its `streams` lie in `packed`, which stays valid until write() returns.
  virtual void adopt(std::int64_t /*index*/, std::span<const PackedTile> /*streams*/,
                     std::byte* /*packed*/) {
    ensure(false, "the sink takes packed tiles");
  }

  /// Stores the block that was prepared last.
  virtual void write() = 0;
};

/// Takes each block of each layer of a plane once: in any order, or top to bottom if the layout is
/// sequential.
class BlockSink {
 public:
  virtual ~BlockSink() = default;

  /// Thread-safe. A sequential sink has one writer at a time, unless it encodes ahead, and a new
  /// writer goes on where the last one stopped.
  virtual std::unique_ptr<BlockWriter> writer(Layer layer) = 0;
};

/// The threads that a DatasetWriter may use to copy blocks that are already encoded.
struct Copying {
  int threads = 1;  ///< Each thread holds no more memory than a BlockWriter.
  std::stop_token stop;
  /// Where a table takes its memory from. It is set for a finish() that copies no blocks.
  const objects::Workspace* workspace = nullptr;
};

class PartSet;
struct Address;

/// An image that is being written, and the sink of its current plane. A file has no name until
/// publish(), so destroying the writer before that leaves nothing behind.
class DatasetWriter : public BlockSink {
 public:
  /// Takes the current plane's first `levels` levels from shards' parts, which must outlive the
  /// writer. It is called only if WriteAbilities::can_be_made_in_parts is set.
  virtual void copy_from(const PartSet& /*parts*/, const Address& /*address*/, int /*levels*/,
                         const Copying& /*copying*/) {
    ensure(false, "the sink takes parts");
  }

  /// Ends a plane whose blocks are all written and whose writers are gone, and begins the next.
  /// It is called only if WriteAbilities::holds_planes is set.
  virtual void next_plane(const ImageInfo& /*info*/) { ensure(false, "the sink takes planes"); }

  /// Checks that every block was written, completes the file, and flushes it if
  /// OutputFormat::sync is set. Only a COG and a table have work left to do here.
  virtual void finish(const Copying& copying) = 0;

  /// Gives the finished file its name, replacing an older file in a single step. `stop` cancels an
  /// upload.
  virtual void publish(const std::stop_token& stop) = 0;
};

/// Consecutive planes that differ in nothing but their pixels.
struct PlaneGroup {
  ImageInfo info;
  std::int64_t planes = 1;
  std::vector<Axis> axes;                           ///< Empty if the planes are merely pages.
  std::vector<std::vector<Properties>> ome_planes;  ///< BandMetadata::plane, by plane and band.
};

/// All the planes that an output will hold.
struct Stack {
  std::vector<PlaneGroup> groups;
};

// Rules that all drivers share.

/// Throws ErrorKind::file if the size or the bands in a file's header are past the limits.
void check_limits(const storage::File& file, const ImageInfo& info);

/// Throws ErrorKind::file unless `level` is one of the file's `count` levels.
void check_level(const storage::File& file, int level, std::int64_t count);

/// Throws ErrorKind::file unless `level` is 0, for a format whose levels are not read.
void check_full_size(const storage::File& file, int level, std::string_view format);

/// The height of a full-width block of about 512 KiB: at least one row, and at most all.
std::int64_t rows_per_block(const ImageInfo& info);

/// How many bands the colour itself takes.
int colour_bands(Colour colour);

}  // namespace millrace::formats
