#pragma once

#include "formats/dataset.hpp"

// Which differences between the planes of a file matter to the planner.
namespace millrace::plan {

/// Compares two descriptions, and takes a nodata value of NaN to equal itself.
bool is_same_info(ImageInfo one, ImageInfo other);

/// Whether one Plan suits both headers. The time and stage position that OME records for each plane
/// are ignored, since they differ throughout a stack and change no pixel.
bool is_planned_alike(formats::Header one, formats::Header other);

/// Whether both planes can be in one stack. Pages often differ in their descriptions alone.
bool is_stacked_alike(formats::Header one, formats::Header other);

}  // namespace millrace::plan
