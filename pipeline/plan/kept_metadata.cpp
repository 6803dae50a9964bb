#include "plan/kept_metadata.hpp"

#include <utility>

#include "plan/band_keys.hpp"

namespace millrace::plan {

void keep_metadata(const job::Output& output, ImageInfo& stored) {
  Metadata& metadata = stored.metadata;
  if (output.type || output.nodata.given || output.format.compression == Compression::jpeg) {
    metadata.forget_statistics();
  }
  if (stored.type != SampleType::uint8 && stored.type != SampleType::uint16) {
    metadata.palette.clear();
  }
  if (!output.metadata.others) {
    metadata = {.palette = std::move(metadata.palette),
                .orientation = output.metadata.exif ? metadata.orientation : 1,
                .exif = metadata.exif,
                .xmp = metadata.xmp,
                .iptc = metadata.iptc};
  }
  if (!output.metadata.icc) {
    stored.icc_profile = {};
  }
  declare_scaling(output.scaling, output.place, stored);
  name_bands(output.band_names, output.place, stored);
}

}  // namespace millrace::plan
