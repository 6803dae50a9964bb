#include "profile/page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <page_files.hpp>
#include <span>
#include <vector>

#include "core/units.hpp"
#include "profile/chart.hpp"
#include "profile/tables.hpp"
#include "profile/text.hpp"

// Every function here returns HTML, and all text from outside goes through html_text().
namespace millrace::profile {
namespace {

double percent(double part, double whole) {
  return whole > 0 ? 100 * part / whole : 0;
}

std::string element(std::string_view tag, std::string_view style_class, std::string_view html) {
  const std::string attribute =
      style_class.empty() ? "" : fmt::format(" class=\"{}\"", style_class);
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, html);
}

/// Words in backticks become code.
std::string with_code(std::string_view sentence) {
  std::string html;
  bool in_code = false;
  for (const char letter : html_text(sentence)) {
    if (letter == '`') {
      in_code = !in_code;
      html += in_code ? "<code>" : "</code>";
    } else {
      html += letter;
    }
  }
  return html;
}

std::string page_title(const Report& report) {
  std::vector<std::string> names;
  for (const Report::Item& item : report.items) {
    for (const std::filesystem::path& output : item.outputs) {
      names.push_back(html_text(output.filename().string()));
    }
  }
  if (report.items.size() > 1) {
    return fmt::format("{} and {} more", names.front(), names.size() - 1);
  }
  return names.empty() ? "No output" : fmt::format("{}", fmt::join(names, ", "));
}

std::string run_facts(const Report& report) {
  std::string html;
  const auto add = [&](std::string_view term, std::string_view text) {
    html += element("div", "", element("dt", "", term) + element("dd", "", html_text(text)));
  };
  for (const Report::Device& device : report.devices) {
    add("Device", device.name);
  }
  if (report.items.size() > 1) {
    add("Inputs", std::to_string(report.items.size()));
  } else if (!report.items.empty()) {
    const Report::Item& item = report.items.front();
    if (!item.input.empty()) {
      add("Input", item.input.filename().string());
    }
    if (item.chunks > 0) {
      add("Chunks", fmt::format("{} of {}×{}", item.chunks, item.chunk[0], item.chunk[1]));
    }
  }
  if (report.memory.replans > 0) {
    add("Replans", std::to_string(report.memory.replans));
  }
  return html;
}

std::string notices(const Report& report) {
  std::string html;
  if (report.error) {
    html +=
        element("p", "notice error", "The run did not finish: " + html_text(report.error->what()));
  }
  for (const std::string& warning : report.warnings) {
    html += element("p", "notice", "Warning: " + html_text(warning));
  }
  return html;
}

std::string cells_html(std::string_view tag, std::string_view style_class,
                       std::span<const std::string> cells) {
  std::string html;
  for (const std::string& cell : cells) {
    html += element(tag, style_class, html_text(cell));
  }
  return html;
}

std::string time_axis(double wall_s) {
  const double tick_s = tick_seconds(wall_s);
  std::string html;
  for (int tick = 0; tick * tick_s < wall_s * 0.97; ++tick) {
    html += fmt::format(R"(<span style="left:{:.2f}%">{:g} s</span>)",
                        percent(tick * tick_s, wall_s), tick * tick_s);
  }
  return element("th", "axis", html);
}

std::string_view colour_class(Lane lane) {
  if (holds_phases(lane)) {
    return "phase";
  }
  return is_on_device(lane) ? "device" : "host";
}

std::string lane_rows(const Analysis& analysis, const Report& report) {
  const Table table = lane_table(analysis);
  const auto figures = [](const Cells& cells) { return std::span(cells).subspan(1); };
  std::string html =
      element("tr", "",
              element("th", "words", table.heads.front()) + time_axis(analysis.wall_s) +
                  cells_html("th", "", figures(table.heads)));
  for (std::size_t index = 0; index < analysis.rows.size(); ++index) {
    const Row& row = analysis.rows[index];
    const bool is_longest = !holds_phases(row.lane) && row.name == limiting_lane(report);
    const std::string chart =
        area_chart(mean_load(row.intervals, analysis.wall_s), row.most_at_once);
    html += element("tr", fmt::format("{}{}", colour_class(row.lane), is_longest ? " longest" : ""),
                    element("td", "words", html_text(row.name)) + element("td", "plot", chart) +
                        cells_html("td", "", figures(table.rows[index])));
    html += '\n';
  }
  return html;
}

struct PoolUse {
  std::string_view name;
  std::int64_t peak_bytes = 0;
  std::int64_t budget_bytes = 0;
  std::vector<double> columns;
};

std::string memory_row(const PoolUse& pool) {
  // On the scale of a budget that is far away, the use would be a flat line.
  const bool is_near = pool.budget_bytes <= 8 * pool.peak_bytes;
  const auto peak = static_cast<double>(pool.peak_bytes);
  const auto budget = static_cast<double>(pool.budget_bytes);
  const std::string top =
      is_near ? element("span", "budget", "budget " + format_bytes(pool.budget_bytes))
              : element("span", "", "the budget is far above this scale");
  const Cells figures{format_bytes(pool.peak_bytes), format_bytes(pool.budget_bytes),
                      format_share(peak, budget)};
  return element(
      "tr", pool.name,
      element("td", "words", pool.name) +
          element("td", "plot", top + area_chart(pool.columns, is_near ? budget : peak)) +
          cells_html("td", "", figures));
}

std::string memory_rows(const trace::Recording& recording, const Report::Memory& memory,
                        double wall_s) {
  using Sample = trace::MemorySample;
  return element("tr", "",
                 element("th", "words", "pool") + time_axis(wall_s) +
                     cells_html("th", "", Cells{"peak", "budget", "used"})) +
         memory_row({"device", memory.device_peak_bytes, memory.device_budget_bytes,
                     peak_bytes(recording.memory, &Sample::device_bytes, wall_s)}) +
         memory_row({"host", memory.host_peak_bytes, memory.host_budget_bytes,
                     peak_bytes(recording.memory, &Sample::host_bytes, wall_s)});
}

std::string kernel_rows(const Analysis& analysis) {
  const Table table = kernel_table(analysis);
  const auto row = [&](std::string_view tag, std::span<const std::string> cells,
                       const std::string& bar) {
    return element("tr", "device",
                   cells_html(tag, "words", cells.first(table.word_columns)) +
                       element(tag, "bar", bar) +
                       cells_html(tag, "", cells.subspan(table.word_columns)));
  };
  std::string html = row("th", table.heads, "");
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const double share = percent(analysis.kernels[index].seconds, analysis.kernels_s);
    html += row("td", table.rows[index], fmt::format(R"(<i style="width:{:.1f}%"></i>)", share));
    html += '\n';
  }
  return html;
}

}  // namespace

std::string page(const trace::Recording& recording, const Report& report, const Choices& choices) {
  const Analysis analysis = analyse(recording, report);
  const double tick_percent = percent(tick_seconds(analysis.wall_s), analysis.wall_s);
  return fmt::format(fmt::runtime(page_template),  //
                     fmt::arg("style", page_style), fmt::arg("title", page_title(report)),
                     fmt::arg("facts", run_facts(report)), fmt::arg("notices", notices(report)),
                     fmt::arg("verdict", with_code(verdict(analysis, report, choices))),
                     fmt::arg("wall", format_seconds(analysis.wall_s)),
                     fmt::arg("start", format_seconds(analysis.start_s)),
                     fmt::arg("steps", format_seconds(analysis.steps_s)),
                     fmt::arg("finish", format_seconds(analysis.finish_s)),
                     fmt::arg("tick_percent", tick_percent),
                     fmt::arg("hidden", analysis.rows.empty() ? " hidden" : ""),
                     fmt::arg("lanes", lane_rows(analysis, report)),
                     fmt::arg("memory", memory_rows(recording, report.memory, analysis.wall_s)),
                     fmt::arg("kernels", kernel_rows(analysis)));
}

}  // namespace millrace::profile
