#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/error.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "core/packed_tiles.hpp"
#include "core/pixel_view.hpp"
#include "formats/parts/part_set.hpp"

namespace millrace::formats {

/// Stores blocks in one DatasetWriter, for one thread at a time. It holds at most
/// BlockLayout::worker_bytes, and must not outlive its DatasetWriter.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  /// Prepares a block. `pixels` covers Grid::rect(index), is not changed, and stays valid until
  /// write() returns.
  virtual void encode(std::int64_t index, const PixelView& pixels) = 0;
  /// The same, for a layout that takes deflated tiles. `tile` lies in `packed`, which stays valid
  /// until write() returns.
  virtual void adopt(std::int64_t /*index*/, const PackedTile& /*tile*/,
                     const std::byte* /*packed*/) {
    ensure(false, "the sink takes deflated tiles");
  }
  /// Puts the block that was prepared in the file.
  virtual void write() = 0;
};

/// Takes each block of each part once: in any order, or top to bottom if the layout is sequential.
class BlockSink {
 public:
  virtual ~BlockSink() = default;

  /// Thread-safe. A sequential sink has one writer at a time, unless it encodes ahead, and a new
  /// one goes on where the last one stopped.
  virtual std::unique_ptr<BlockWriter> writer(Layer part) = 0;
};

/// For blocks that are encoded, and only have to reach their place.
struct Copying {
  int threads = 1;  ///< Each holds no more than a writer.
  std::stop_token stop;
};

/// A file being written. Until publish() it has no name, and destroying it leaves nothing.
class DatasetWriter : public BlockSink {
 public:
  /// Takes the plane's levels below `levels` as shards have encoded them. The parts outlive this
  /// sink.
  virtual void copy_from(const PartSet& /*parts*/, Address /*address*/, int /*levels*/,
                         const Copying& /*copying*/) {
    ensure(false, "the sink takes parts");
  }

  /// Ends a plane whose blocks are all there and whose writers are gone, and begins the next.
  virtual void next_plane(const ImageInfo& /*info*/) { ensure(false, "the sink takes planes"); }

  /// Checks that every block is there, completes the file and flushes it if the format says so.
  /// Only a COG has copying left to do.
  virtual void finish(const Copying& copying) = 0;
  /// Gives the finished file its name, replacing an older one in a single step.
  virtual void publish() = 0;
};

/// Planes in a row that differ in nothing but their pixels.
struct PlaneGroup {
  ImageInfo info;
  std::int64_t planes = 1;
  std::vector<Axis> axes;                           ///< Empty if they are merely pages.
  std::vector<std::vector<Properties>> ome_planes;  ///< BandMetadata::plane, by plane and band.
};

/// All the planes that a file will hold.
struct Stack {
  std::vector<PlaneGroup> groups;
};

/// Whether the file's blocks can be encoded apart and then joined. It throws as the next does.
bool can_be_made_in_parts(const std::filesystem::path& path);

/// Whether the path's format can state an ICC profile. It throws as the next does.
bool holds_icc_profile(const std::filesystem::path& path);
bool holds_alpha(const std::filesystem::path& path);
bool is_tiff(const std::filesystem::path& path);
/// Whether the format loses detail by default. A TIFF does not.
bool is_lossy(const std::filesystem::path& path);

/// As HTTP names the format. Throws ErrorKind::job if the extension is unknown.
std::string_view media_type_of(const std::filesystem::path& path);

/// Leaves out the keys that the path's format does not have.
OutputFormat keys_that_apply(const std::filesystem::path& path, OutputFormat format);

// The next three change no file. They throw ErrorKind::job if the extension is unknown, or if its
// format cannot hold the image or meet `format`.

/// The parts that a DatasetWriter will take for this plane, the default one first.
std::vector<Layer> sink_parts(const std::filesystem::path& path, const ImageInfo& info,
                              const OutputFormat& format);

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format, Layer part = {});

/// The latest revision that changed which pixels or masks the format stores for such an image.
Revision sink_revision(const std::filesystem::path& path, const ImageInfo& info,
                       const OutputFormat& format);

/// What the file will not say or not keep exactly, as warnings.
std::vector<std::string> sink_losses(const std::filesystem::path& path, const ImageInfo& info,
                                     const OutputFormat& format);

/// It starts at the first plane. Makes missing folders. Throws ErrorKind::file, naming `path`; so
/// does every later call.
std::unique_ptr<DatasetWriter> create_sink(const std::filesystem::path& path, const Stack& stack,
                                           const OutputFormat& format);

}  // namespace millrace::formats
