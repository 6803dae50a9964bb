#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/source.hpp"
#include "io/tiff/pages.hpp"
#include "io/tiff/series.hpp"

namespace millrace::io::tiff {

/// Where one channel of a plane is.
struct ChannelPages {
  std::vector<LevelPages> levels;
  std::int64_t frame = 0;  ///< In a stack behind one directory.
  Properties ome_plane;
};

/// Opens a plane of `series` as `options` say.
std::unique_ptr<Source> open_plane_source(const std::shared_ptr<const Container>& tiff,
                                          const std::vector<ChannelPages>& channels,
                                          const Series& series, const Contents& contents,
                                          const ReadOptions& options);

}  // namespace millrace::io::tiff
