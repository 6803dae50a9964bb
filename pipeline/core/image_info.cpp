#include "core/image_info.hpp"

#include <cmath>
#include <utility>

namespace millrace {
namespace {

/// Drops the OME stage positions if the image's top left corner, which they refer to, has moved.
void remap_ome(Metadata& metadata, const Affine& to_old) {
  metadata.ome.geometry_changed = metadata.ome.geometry_changed || to_old != Affine{};
  if (to_old.origin != Point{} || to_old.across.y != 0) {
    for (BandMetadata& band : metadata.bands) {
      std::erase_if(band.plane, [](const auto& attribute) {
        return attribute.first.starts_with("PositionX") || attribute.first.starts_with("PositionY");
      });
    }
  }
}

/// `to_old` maps new image coordinates to old ones. It must be axis-aligned, but may transpose.
ImageInfo remapped(ImageInfo info, Size size, const Affine& to_old) {
  const bool transposes = to_old.across.x == 0;
  const double old_px_across = std::abs(to_old.across.x + to_old.across.y);
  const double old_px_down = std::abs(to_old.down.x + to_old.down.y);
  if (auto& pixel = info.metadata.pixel_size) {
    if (transposes) {
      std::swap(pixel->width_um, pixel->height_um);
    }
    pixel->width_um *= old_px_across;
    pixel->height_um *= old_px_down;
  }
  if (auto& resolution = info.metadata.resolution) {
    if (transposes) {
      std::swap(resolution->across, resolution->down);
    }
    resolution->across /= old_px_across;
    resolution->down /= old_px_down;
  }
  info.metadata.georeferencing.remap(to_old);
  remap_ome(info.metadata, to_old);
  if (size.area() != info.size.area()) {
    info.metadata.forget_statistics();
  }
  info.size = size;
  return info;
}

Point far_corner(Size size) {
  return {static_cast<double>(size.width), static_cast<double>(size.height)};
}

}  // namespace

bool is_same_nodata(std::optional<double> one, std::optional<double> other) {
  return one == other || (one && other && std::isnan(*one) && std::isnan(*other));
}

ImageInfo cropped(ImageInfo info, const Rect& region) {
  return remapped(std::move(info), region.size(), {.origin = far_corner({region.x, region.y})});
}

ImageInfo resized(ImageInfo info, Size size) {
  const Point from = far_corner(info.size);
  const Point to = far_corner(size);
  return remapped(std::move(info), size, {{}, {from.x / to.x, 0}, {0, from.y / to.y}});
}

ImageInfo oriented(ImageInfo info, int orientation) {
  const auto [transposes, mirrors_x, mirrors_y] = Orientation(orientation);
  const Point corner = far_corner(info.size);
  Affine to_old{{mirrors_x ? corner.x : 0, mirrors_y ? corner.y : 0},
                {mirrors_x ? -1.0 : 1.0, 0},
                {0, mirrors_y ? -1.0 : 1.0}};
  if (transposes) {
    std::swap(to_old.across, to_old.down);
  }
  const Size size = transposes ? info.size.transposed() : info.size;
  info.metadata.orientation = 1;
  return remapped(std::move(info), size, to_old);
}

ImageInfo rotated(ImageInfo info, Size size, Point across) {
  const Point from = far_corner(info.size);
  const Point to = far_corner(size);
  const Affine rotation{{from.x / 2, from.y / 2}, across, {-across.y, across.x}};
  Metadata& metadata = info.metadata;
  metadata.georeferencing.rpc.reset();
  const Affine to_old = rotation.after({.origin = {-to.x / 2, -to.y / 2}});
  metadata.georeferencing.remap(to_old);
  remap_ome(metadata, to_old);
  if (metadata.pixel_size && metadata.pixel_size->width_um != metadata.pixel_size->height_um) {
    metadata.pixel_size.reset();
  }
  if (metadata.resolution && metadata.resolution->across != metadata.resolution->down) {
    metadata.resolution.reset();
  }
  metadata.forget_statistics();
  info.size = size;
  return info;
}

}  // namespace millrace
