#include "plan/alike_planes.hpp"

#include <cmath>
#include <utility>

namespace millrace::plan {

bool is_same_info(ImageInfo one, ImageInfo other) {
  if (std::isnan(one.nodata.value_or(0)) && std::isnan(other.nodata.value_or(0))) {
    one.nodata = other.nodata = 0;
  }
  return one == other;
}

bool is_planned_alike(formats::Header one, formats::Header other) {
  for (formats::Header* header : {&one, &other}) {
    for (BandMetadata& band : header->info.metadata.bands) {
      band.plane.clear();
    }
  }
  return one.layout == other.layout && one.unread_metadata == other.unread_metadata &&
         is_same_info(std::move(one.info), std::move(other.info));
}

bool is_stacked_alike(formats::Header one, formats::Header other) {
  for (formats::Header* header : {&one, &other}) {
    Metadata& metadata = header->info.metadata;
    metadata.exif = metadata.xmp = metadata.iptc = {};
    metadata.items.clear();
    metadata.resolution.reset();
    metadata.forget_statistics();
    header->unread_metadata.clear();
    header->layout = {};
  }
  return is_planned_alike(std::move(one), std::move(other));
}

}  // namespace millrace::plan
