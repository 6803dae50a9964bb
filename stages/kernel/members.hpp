#pragma once

#include <string>
#include <vector>

#include "core/sample_type.hpp"
#include "graph/parameter.hpp"

namespace millrace::stages {

/// The members of `Pixel` beyond x and y, as OpenCL C: the job's `params` and `tables`, and facts
/// about the image whose names those have left free.
struct PixelMembers {
  std::string definitions;   ///< Of the tables that are in constant memory.
  std::string declarations;  ///< In the struct.
  std::string assignments;   ///< To `p`. They use `width`, `height` and the Window `tables`.
  std::vector<double> global_numbers;  ///< What that window must show.
};

/// Throws ErrorKind::job if two members would have one name. `params` are of `sample_type`.
PixelMembers pixel_members(const graph::Arguments& arguments, double white, SampleType sample_type);

}  // namespace millrace::stages
