#pragma once

#include "graph/context.hpp"
#include "plan/describe.hpp"

namespace millrace::plan {

/// Adds the write of the job's next output, and describes what its file will hold of `result`.
/// Throws ErrorKind::job if values would be lost.
void add_output(Description& description, const job::Job& job,
                const formats::WriteAbilities& format, graph::Image result,
                bool inputs_declare_nodata);

/// Returns the STORED_PARAMETERS of kernels/levels.cl. `missing` is what a reader of the file finds
/// for nodata: NaN if the reader can tell that the sample is missing.
std::vector<graph::Argument> rounding_arguments(const Packing& packing, double missing);

/// How an image's values become samples of its own type, as for an output with no keys.
Packing packing_of(const ImageInfo& image);

}  // namespace millrace::plan
