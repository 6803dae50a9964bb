#pragma once

#include <vector>

#include "graph/parameter.hpp"

namespace millrace::job {

/// The numbers of a text file, row by row, as docs/reference/kernels.md describes them. Throws
/// ErrorKind::job, naming the line and the cell, for a cell that is empty or holds no number.
std::vector<double> parse_number_table(const graph::File& file);

}  // namespace millrace::job
