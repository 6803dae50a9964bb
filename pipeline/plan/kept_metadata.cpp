#include "plan/kept_metadata.hpp"

#include <utility>

namespace millrace::plan {

void keep_metadata(const job::Output& output, ImageInfo& stored) {
  if (output.type || output.nodata.given || output.format.compression == Compression::jpeg) {
    stored.metadata.forget_statistics();
  }
  if (stored.type != SampleType::uint8 && stored.type != SampleType::uint16) {
    stored.metadata.palette.clear();
  }
  if (output.metadata != job::KeptMetadata::all) {
    stored.metadata = {.palette = std::move(stored.metadata.palette)};
  }
  if (output.metadata == job::KeptMetadata::none) {
    stored.icc_profile = {};
  }
}

}  // namespace millrace::plan
