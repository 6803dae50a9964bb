#include "plan/kept_metadata.hpp"

#include <utility>

namespace millrace::plan {

void keep_metadata(job::KeptMetadata kept, ImageInfo& stored) {
  if (stored.type != SampleType::uint8 && stored.type != SampleType::uint16) {
    stored.metadata.palette.clear();
  }
  if (kept != job::KeptMetadata::all) {
    stored.metadata = {.palette = std::move(stored.metadata.palette)};
  }
  if (kept == job::KeptMetadata::none) {
    stored.icc_profile = {};
  }
}

}  // namespace millrace::plan
