#pragma once

#include <vector>

#include "graph/registry.hpp"

namespace millrace::job {

/// Parses a text or CSV file of numbers, row by row, for a stage's `tables` parameter. Throws
/// ErrorKind::job, naming the line and the cell, for a cell that is empty or holds no number.
std::vector<double> parse_number_table(const graph::File& file);

}  // namespace millrace::job
