#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "profile/analysis.hpp"

// The figures that both the terminal and the page show, as plain text.
namespace millrace::profile {

using Cells = std::vector<std::string>;

/// A cell is empty where there is no such figure.
struct Table {
  Cells heads;
  std::vector<Cells> rows;
  std::size_t word_columns = 1;  ///< The first ones hold words, and the rest hold figures.
};

/// A row for each of Analysis::rows.
Table lane_table(const Analysis& analysis);

/// A row for each of Analysis::kernels. Registers and spills are left out if no driver told them.
Table kernel_table(const Analysis& analysis);

}  // namespace millrace::profile
