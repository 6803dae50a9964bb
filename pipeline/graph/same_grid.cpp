#include "graph/same_grid.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace millrace::graph {
namespace {

/// The largest offset between grids that count as the same. Rounding in text or arithmetic is far
/// smaller.
constexpr double most_grid_drift_px = 0.01;

bool is_same_transform(const Affine& a, const Affine& b, Size size) {
  const Affine b_to_a = a.inverse().after(b);
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  const std::array<Point, 4> corners{{{0, 0}, {width, 0}, {0, height}, {width, height}}};
  return a == b || std::ranges::all_of(corners, [&](Point corner) {
           const Point moved = b_to_a(corner);
           return std::hypot(moved.x - corner.x, moved.y - corner.y) <= most_grid_drift_px;
         });
}

void require_same_ground(const std::string& a_name, const Georeferencing& a,
                         const std::string& b_name, const Georeferencing& b, Size size) {
  if (!has_same_crs(a, b)) {
    const std::optional<std::uint16_t> key = differing_crs_key(a, b);
    fail(ErrorKind::job,
         R"("{}" has the CRS {}, but "{}" has {}{}; bring one onto the other with warp)", a_name,
         a.crs_name(), b_name, b.crs_name(),
         key && a.crs_name() == b.crs_name() ? fmt::format(" with another GeoTIFF key {}", *key)
                                             : "");
  }
  if (a.transform && b.transform && !is_same_transform(*a.transform, *b.transform, size)) {
    fail(ErrorKind::job,
         R"("{}" and "{}" are on different grids: the first has {}, and the second {}; crop or )"
         "resize one to match, or use warp with like",
         a_name, b_name, describe_grid(*a.transform), describe_grid(*b.transform));
  }
}

}  // namespace

bool is_on_same_grid(const ImageInfo& one, const ImageInfo& other) {
  const Georeferencing& a = one.metadata.georeferencing;
  const Georeferencing& b = other.metadata.georeferencing;
  return has_same_crs(a, b) &&
         (!a.transform || !b.transform || is_same_transform(*a.transform, *b.transform, one.size));
}

void SameGrid::add(const std::string& name, const ImageInfo& info) {
  for (const Member& member : members_) {
    const Size size = member.info->size;
    if (size != info.size) {
      fail(ErrorKind::job, R"("{}" is {}x{}, but "{}" is {}x{}; resize or crop one of them)",
           member.name, size.width, size.height, name, info.size.width, info.size.height);
    }
    require_same_ground(member.name, member.info->metadata.georeferencing, name,
                        info.metadata.georeferencing, size);
  }
  members_.push_back({name, &info});
}

void SameGrid::complete(Metadata& result) const {
  for (const Member& member : members_) {
    const Metadata& other = member.info->metadata;
    if (result.georeferencing.empty()) {
      result.georeferencing = other.georeferencing;
    }
    if (!result.stated_resolution()) {
      result.pixel_size = other.pixel_size;
    }
  }
}

}  // namespace millrace::graph
