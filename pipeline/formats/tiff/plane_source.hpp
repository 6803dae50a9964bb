#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/tiff/pages.hpp"
#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {

/// Where one channel of a plane is.
struct ChannelPages {
  std::vector<LevelPages> levels;
  std::int64_t frame = 0;  ///< In a stack behind one directory.
  Properties ome_plane;
};

/// Opens a plane of `series` as `options` say.
std::unique_ptr<BlockSource> open_plane_source(const IfdReader& tiff,
                                               const std::vector<ChannelPages>& channels,
                                               const Series& series, const Contents& contents,
                                               const ReadOptions& options);

}  // namespace millrace::formats::tiff
