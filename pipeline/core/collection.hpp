#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/georeferencing.hpp"

namespace millrace {

/// The files of an `each` input. They share one sample type, one number of bands and one scale,
/// which the input's ImageInfo gives.
struct Collection {
  struct Member {
    std::string name;
    Size size;
    std::optional<Affine> transform;
    std::size_t crs = 0;  ///< An index of `crs_list`.
    /// Where a microscope's stage was, in the file's own pixels.
    std::optional<Point> stage_position_px;
  };

  std::vector<Member> members;
  std::vector<Georeferencing> crs_list;  ///< Each states only a CRS, or nothing.
  /// Some files mark missing pixels in a way that the input's nodata value does not cover.
  bool has_own_masks = false;
};

/// A rectangle of one file, and where it goes in a block. It may reach beyond the file.
struct Patch {
  std::size_t member = 0;
  Rect source;
  std::int64_t x = 0;
  std::int64_t y = 0;
};

/// How a stage wants the files of a collection laid out as one raster, the atlas. The atlas has
/// several layers of the files' bands, one after another. Where a layer has no file it is missing,
/// which it says by the nodata value, by NaN, by an alpha of 0, or else by a band of its own.
struct AtlasLayout {
  Grid grid;
  int layers = 1;
  /// All patches go to the one layer, where valid samples replace those of earlier patches.
  /// Otherwise a block's first patch goes to the first layer, and so on.
  bool overlays = false;
  /// Each layer ends with a band that is 1 where its pixel is valid, and otherwise 0.
  bool has_validity_band = false;
  /// Lists the patches of a block. Several threads call it at once.
  std::function<std::vector<Patch>(std::int64_t index)> patches;
};

}  // namespace millrace
