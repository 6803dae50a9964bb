#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/zarr/chunk_files.hpp"
#include "formats/zarr/documents.hpp"
#include "storage/location.hpp"
#include "storage/temporary.hpp"

namespace millrace::formats::zarr {

/// One file of the present plane: a chunk or a shard of one band.
struct FileId {
  int level = 0;
  int band = 0;
  std::int64_t index = 0;  ///< Its place in BlockLayout::files().
};

/// Writes the chunks of an OME-Zarr image into its folder, plane by plane.
class StoreWriter {
 public:
  /// Throws ErrorKind::job if the planes of `stack` are not one array.
  StoreWriter(const storage::Location& output, const Stack& stack, const OutputFormat& format);

  const StorePlan& plan() const { return plan_; }
  storage::OutputFolder& folder() { return folder_; }
  const ChunkFiles& files() const { return files_; }
  std::string key_of(const FileId& file) const;

  void next_plane() { ++plane_; }
  /// Whether the present plane is the first of those that share their chunks.
  bool begins_chunks() const { return position().z % plan_.depth == 0; }

  /// What a BlockWriter tells its owner, from any thread.
  struct Listener {
    std::function<void()> on_block = [] {};
    std::function<void(const FileId&, const FileDigest&)> on_file = [](const FileId&,
                                                                       const FileDigest&) {};
  };
  std::unique_ptr<BlockWriter> writer(int level, Listener listener);

  void write_documents() const;

 private:
  class Writer;

  PlanePosition position() const { return planes_.position_of(plane_); }
  /// The position of a block's band in the grid of chunks.
  Shape position_of(int level, std::int64_t block, int band) const;
  std::string key_of(int level, const Shape& position) const;

  StorePlan plan_;
  PlaneSeries planes_;
  Documents documents_;
  storage::OutputFolder folder_;
  ChunkFiles files_{folder_};
  std::vector<std::int64_t> first_blocks_{0};  ///< How many blocks come before each level.
  std::optional<storage::TemporaryFile> spool_;
  std::int64_t plane_ = 0;
};

}  // namespace millrace::formats::zarr
