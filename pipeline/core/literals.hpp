#pragma once

#include <string>

#include "core/sample_type.hpp"

namespace millrace {

/// OpenCL C for the sample of `type` that is nearest to `value`, exactly and in any locale.
std::string literal(double value, SampleType type);

}  // namespace millrace
