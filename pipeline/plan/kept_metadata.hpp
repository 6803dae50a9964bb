#pragma once

#include "core/image_info.hpp"
#include "job/job.hpp"

namespace millrace::plan {

/// Leaves in `stored`, which has the output's type, what the `metadata` key keeps. Nodata and the
/// palette stay in any case, since the samples mean nothing without them. What the key keeps of
/// EXIF, XMP and IPTC is left to `io::keep_only`, which can parse them.
void keep_metadata(const job::Output& output, ImageInfo& stored);

}  // namespace millrace::plan
