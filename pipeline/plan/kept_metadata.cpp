#include "plan/kept_metadata.hpp"

namespace millrace::plan {

void keep_metadata(const job::Output& output, ImageInfo& stored) {
  Metadata& metadata = stored.metadata;
  if (output.type || output.nodata.given || output.format.compression == Compression::jpeg) {
    metadata.forget_statistics();
  }
  if (stored.type != SampleType::uint8 && stored.type != SampleType::uint16) {
    metadata.palette.clear();
  }
  if (!output.metadata.icc) {
    stored.icc_profile = {};
  }
}

}  // namespace millrace::plan
