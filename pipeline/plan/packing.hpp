#pragma once

#include "core/image_info.hpp"
#include "job/job.hpp"
#include "plan/work.hpp"

// The rules for an output's type and nodata.
namespace millrace::plan {

/// What the output's file says of `result`. Throws ErrorKind::job if values would be lost.
ImageInfo stored_info(const job::Output& output, const ImageInfo& result,
                      bool inputs_declare_nodata);

/// `moved` is the read whose samples the result merely moves, or null.
Packing packing_for(const ImageInfo& stored, const ImageInfo& result, const graph::Read* moved);

/// The STORED_PARAMETERS of kernels/levels.cl. A reader of the file sees `missing` where a value
/// is missing; that is NaN if the reader knows the sample for nodata.
std::vector<graph::Argument> rounding_arguments(const Packing& packing, double missing);

}  // namespace millrace::plan
