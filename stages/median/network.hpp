#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace millrace::stages {

/// Finds the medians of several squares, one below the other, by minima and maxima alone. What the
/// squares share is sorted once.
struct MedianNetwork {
  /// OpenCL statements in the vocabulary of kernels/small_median.cl.
  std::string statements;
  std::size_t steps = 0;
};

/// `key` is the type that it sorts: "real_key" or "short_key".
MedianNetwork median_network(int side_px, int squares, std::string_view key);

}  // namespace millrace::stages
