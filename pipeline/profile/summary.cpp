#include "profile/summary.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <vector>
#include "core/units.hpp"
#include "profile/text.hpp"

namespace millrace::profile {
namespace {

Cells lane_cells(const Row& row) {
  const bool has_threads = !is_overhead(row.lane) && !is_on_device(row.lane);
  return {row.name,
          has_threads ? std::to_string(row.peak_concurrency) : "",
          format_seconds(row.active_s),
          row.busy_s ? format_seconds(*row.busy_s) : "",
          row.bytes > 0 ? format_bytes(row.bytes) : "",
          format_rate(static_cast<double>(row.bytes), row.busy_s.value_or(row.active_s), "B")};
}

Cells property_cells(const trace::Kernel& kernel) {
  return {fmt::format("{}x{}", kernel.group.width, kernel.group.height),
          std::to_string(kernel.group_limit),
          format_bytes(kernel.local_bytes),
          format_bytes(kernel.private_bytes),
          format_bytes(kernel.constant_bytes),
          kernel.registers ? std::to_string(*kernel.registers) : "",
          kernel.spill_bytes ? format_bytes(*kernel.spill_bytes) : ""};
}

Cells kernel_cells(const KernelTotal& kernel, double kernels_s) {
  Cells cells{kernel.name,
              kernel.properties ? kernel.properties->stages : "",
              std::to_string(kernel.launches),
              format_seconds(kernel.seconds),
              format_percent(kernel.seconds, kernels_s),
              kernel.pixels > 0
                  ? format_rate(static_cast<double>(kernel.pixels), kernel.seconds, "px")
                  : format_rate(static_cast<double>(kernel.bytes), kernel.seconds, "B")};
  if (kernel.properties) {
    const Cells properties = property_cells(*kernel.properties);
    cells.insert(cells.end(), properties.begin(), properties.end());
  }
  return cells;
}

/// Renders a table in aligned columns, followed by an empty line.
std::string aligned(const Table& table) {
  if (table.rows.empty()) {
    return "";
  }
  std::vector<Cells> lines = table.rows;
  lines.insert(lines.begin(), table.headings);
  std::vector<std::size_t> widths(table.headings.size());
  for (const Cells& cells : lines) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      widths[column] = std::max(widths[column], cells[column].size());
    }
  }
  std::string text;
  for (const Cells& cells : lines) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      text += column < table.text_columns ? fmt::format("{:<{}}  ", cells[column], widths[column])
                                          : fmt::format("{:>{}}  ", cells[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + '\n';
}

}  // namespace

Table lane_table(const Analysis& analysis) {
  Table table{.headings = {"lane", "threads", "active", "busy", "data", "rate"}};
  for (const Row& row : analysis.rows) {
    table.rows.push_back(lane_cells(row));
  }
  return table;
}

Table kernel_table(const Analysis& analysis) {
  Table table{.headings = {"kernel", "stages", "launches", "time", "share", "rate", "group",
                           "limit", "local", "private", "constant"},
              .text_columns = 2};
  const auto has_registers = [](const KernelTotal& kernel) {
    return kernel.properties && (kernel.properties->registers || kernel.properties->spill_bytes);
  };
  if (std::ranges::any_of(analysis.kernels, has_registers)) {
    table.headings.insert(table.headings.end(), {"registers", "spills"});
  }
  for (const KernelTotal& kernel : analysis.kernels) {
    table.rows.push_back(kernel_cells(kernel, analysis.kernels_s));
    table.rows.back().resize(table.headings.size());
  }
  return table;
}

std::string summary(const trace::Recording& recording, const Report& report,
                    const JobSettings& settings) {
  const Analysis analysis = analyse(recording, report);
  const Report::Memory& memory = report.memory;
  std::string text = aligned(lane_table(analysis)) + aligned(kernel_table(analysis));
  text += fmt::format("time    {}: start-up {}, steps {}, finishing {}\n",
                      format_seconds(analysis.wall_s), format_seconds(analysis.start_s),
                      format_seconds(analysis.pixel_work_s), format_seconds(analysis.finish_s));
  text +=
      fmt::format("memory  device {} of {}, host {} of {}\n",
                  format_bytes(memory.device_peak_bytes), format_bytes(memory.device_budget_bytes),
                  format_bytes(memory.host_peak_bytes), format_bytes(memory.host_budget_bytes));
  return fmt::format("{}\n{}\n", text, verdict(analysis, report, settings));
}

}  // namespace millrace::profile
