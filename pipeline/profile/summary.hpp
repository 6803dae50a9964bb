#pragma once

#include <cstddef>
#include <string>
#include <vector>
#include "millrace/report.hpp"
#include "profile/analysis.hpp"
#include "profile/verdict.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

using Cells = std::vector<std::string>;

/// A table of plain text, which both the terminal and the HTML page show. Cells may be empty.
struct Table {
  Cells headings;
  std::vector<Cells> rows;
  std::size_t text_columns = 1;  ///< How many leading columns hold text. The rest hold figures.
};

/// Has a row for each of Analysis::rows.
Table lane_table(const Analysis& analysis);

/// Has a row for each of Analysis::kernels. Registers and spills appear if a driver reported them.
Table kernel_table(const Analysis& analysis);

/// Renders the profile for a terminal: the two tables, the time and memory, and then the verdict.
std::string summary(const trace::Recording& recording, const Report& report,
                    const JobSettings& settings);

}  // namespace millrace::profile
