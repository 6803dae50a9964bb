#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

#include "core/image_info.hpp"
#include "core/pixel_view.hpp"
#include "objects/external_sorter.hpp"
#include "objects/outlines.hpp"
#include "objects/workspace.hpp"

// Measures the objects of a label image. Each tile gives a record for each label in it. The records
// are sorted by label and added up in the order of their tiles, so no result depends on timing.
namespace millrace::objects {

/// Names an object. Its label is unique within a group of planes, such as one time point.
struct ObjectKey {
  std::int64_t group = 0;
  std::int64_t label = 0;

  auto operator<=>(const ObjectKey&) const = default;
};

/// The pixels of one object in one tile.
struct ShapeRecord {
  ObjectKey object;
  std::int64_t z = 0;
  std::int64_t area_px = 0;
  std::int64_t sum_x = 0;
  std::int64_t sum_y = 0;
  Rect box;

  auto key() const { return std::tuple(object, z, box.y, box.x); }
};

/// The valid samples of one band under one object in one tile.
struct IntensityRecord {
  ObjectKey object;
  std::int64_t band = 0;
  std::int64_t z = 0;
  std::int64_t tile = 0;
  std::int64_t count = 0;
  /// The sums are of the differences from this sample, so that the variance keeps its digits.
  double origin = 0;
  double sum = 0;
  double sum_of_squares = 0;
  double minimum = INFINITY;
  double maximum = -HUGE_VAL;

  auto key() const { return std::tuple(object, band, z, tile); }
};

struct RunRecord {
  ObjectKey object;
  RowRun run;

  auto key() const { return std::tuple(object, run.y, run.begin); }
};

static_assert(sizeof(ShapeRecord) == 80 && sizeof(IntensityRecord) == 88 && sizeof(RunRecord) == 32,
              "parts store these records");

/// All the records of one tile. They have yet to get their group and their slice.
struct TileRecords {
  /// The most memory that making or loading these takes, for each pixel of the tile.
  static constexpr std::int64_t worker_bytes_per_px(int intensity_bands) {
    return 320 + 2 * std::int64_t{sizeof(IntensityRecord)} * intensity_bands;
  }

  /// The first band has labels, of which NaN and the nodata value stand for no object. Any other
  /// bands are intensities. Throws ErrorKind::job if a label is not a whole number.
  static TileRecords of(std::int64_t tile, const PixelView& pixels, const ImageInfo& info,
                        bool has_runs);
  static TileRecords unpack(std::span<const std::byte> blob);
  Bytes pack() const { return pack_arrays(shapes, intensities, runs); }

  std::vector<ShapeRecord> shapes;
  std::vector<IntensityRecord> intensities;
  std::vector<RunRecord> runs;
};

/// The statistics of one band under one object. They are NaN if it has no valid sample there.
struct Intensity {
  double mean = NAN;
  double deviation = NAN;  ///< The population's standard deviation.
  double minimum = NAN;
  double maximum = NAN;
  double sum = NAN;
};

/// The coordinates of an object's pixels along one axis.
struct Spread {
  double mean = 0;
  std::int64_t least = INT64_MAX;
  std::int64_t greatest = 0;
};

struct MeasuredObject {
  ObjectKey key;
  std::int64_t area_px = 0;
  Spread x;
  Spread y;
  Spread z;
  std::vector<Intensity> intensities;
  std::vector<Polygon> outline;  ///< Empty unless the records have runs.
};

/// Collects the records of all tiles in temporary files.
class ObjectTable {
 public:
  /// The memory that for_each() needs, unless an outline is long.
  static constexpr std::int64_t usual_bytes = 3 * sorter_bytes + mib;

  explicit ObjectTable(const std::filesystem::path& folder)
      : shapes_(folder), intensities_(folder), runs_(folder) {}

  /// Thread-safe.
  void add(TileRecords records, std::int64_t group, std::int64_t z);

  /// Visits the objects in the order of their keys. Throws ErrorKind::budget if an outline does not
  /// fit in the workspace.
  void for_each(const Workspace& workspace,
                const std::function<void(const MeasuredObject&)>& visit);

 private:
  MemoryNeed need_of_longest_outline(const Workspace& workspace);

  ExternalSorter<ShapeRecord> shapes_;
  ExternalSorter<IntensityRecord> intensities_;
  ExternalSorter<RunRecord> runs_;
};

}  // namespace millrace::objects
