#include "profile/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/units.hpp"
#include "profile/text.hpp"

namespace millrace::profile {
namespace {

Cells lane_cells(const Row& row) {
  const bool has_threads = !holds_phases(row.lane) && !is_on_device(row.lane);
  return {row.name,
          has_threads ? std::to_string(row.most_at_once) : "",
          format_seconds(row.active_s),
          row.busy_s ? format_seconds(*row.busy_s) : "",
          row.bytes > 0 ? format_bytes(row.bytes) : "",
          format_rate(static_cast<double>(row.bytes), row.busy_s.value_or(row.active_s), "B")};
}

Cells fact_cells(const trace::Kernel& kernel) {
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
              kernel.facts ? kernel.facts->stages : "",
              std::to_string(kernel.launches),
              format_seconds(kernel.seconds),
              format_share(kernel.seconds, kernels_s),
              kernel.pixels > 0
                  ? format_rate(static_cast<double>(kernel.pixels), kernel.seconds, "px")
                  : format_rate(static_cast<double>(kernel.bytes), kernel.seconds, "B")};
  if (kernel.facts) {
    const Cells facts = fact_cells(*kernel.facts);
    cells.insert(cells.end(), facts.begin(), facts.end());
  }
  return cells;
}

}  // namespace

Table lane_table(const Analysis& analysis) {
  Table table{.heads = {"lane", "threads", "active", "busy", "data", "rate"}};
  for (const Row& row : analysis.rows) {
    table.rows.push_back(lane_cells(row));
  }
  return table;
}

Table kernel_table(const Analysis& analysis) {
  Table table{.heads = {"kernel", "stages", "launches", "time", "share", "rate", "group", "limit",
                        "local", "private", "constant"},
              .word_columns = 2};
  const auto has_registers = [](const KernelTotal& kernel) {
    return kernel.facts && (kernel.facts->registers || kernel.facts->spill_bytes);
  };
  if (std::ranges::any_of(analysis.kernels, has_registers)) {
    table.heads.insert(table.heads.end(), {"registers", "spills"});
  }
  for (const KernelTotal& kernel : analysis.kernels) {
    table.rows.push_back(kernel_cells(kernel, analysis.kernels_s));
    table.rows.back().resize(table.heads.size());
  }
  return table;
}

}  // namespace millrace::profile
