#include "profile/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/units.hpp"
#include "profile/tables.hpp"
#include "profile/text.hpp"

namespace millrace::profile {
namespace {

/// With an empty line after it.
std::string aligned(const Table& table) {
  if (table.rows.empty()) {
    return "";
  }
  std::vector<Cells> lines = table.rows;
  lines.insert(lines.begin(), table.heads);
  std::vector<std::size_t> widths(table.heads.size());
  for (const Cells& cells : lines) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      widths[column] = std::max(widths[column], cells[column].size());
    }
  }
  std::string text;
  for (const Cells& cells : lines) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      text += column < table.word_columns ? fmt::format("{:<{}}  ", cells[column], widths[column])
                                          : fmt::format("{:>{}}  ", cells[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + '\n';
}

}  // namespace

std::string summary(const trace::Recording& recording, const Report& report,
                    const Choices& choices) {
  const Analysis analysis = analyse(recording, report);
  const Report::Memory& memory = report.memory;
  std::string text = aligned(lane_table(analysis)) + aligned(kernel_table(analysis));
  text += fmt::format("time    {}: start-up {}, steps {}, finishing {}\n",
                      format_seconds(analysis.wall_s), format_seconds(analysis.start_s),
                      format_seconds(analysis.steps_s), format_seconds(analysis.finish_s));
  text +=
      fmt::format("memory  device {} of {}, host {} of {}\n",
                  format_bytes(memory.device_peak_bytes), format_bytes(memory.device_budget_bytes),
                  format_bytes(memory.host_peak_bytes), format_bytes(memory.host_budget_bytes));
  return fmt::format("{}\n{}\n", text, verdict(analysis, report, choices));
}

}  // namespace millrace::profile
