#include "profile/page.hpp"
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <page_files.hpp>
#include <span>
#include <vector>
#include "core/units.hpp"
#include "profile/summary.hpp"
#include "profile/text.hpp"

// All text that comes from outside the program is escaped by html_text().
namespace millrace::profile {
namespace {

constexpr int chart_levels = 60;
constexpr int lowest_visible_level = 3;

int column_at(double position, int columns) {
  return static_cast<int>(std::clamp(position, 0.0, columns - 1.0));
}

int level_of(double value, double full) {
  if (value <= 0 || full <= 0) {
    return 0;
  }
  const auto level = static_cast<int>(std::lround(std::min(value / full, 1.0) * chart_levels));
  return std::max(level, lowest_visible_level);
}

double percent(double part, double whole) {
  return whole > 0 ? 100 * part / whole : 0;
}

std::string element(std::string_view tag, std::string_view style_class, std::string_view html) {
  const std::string attribute =
      style_class.empty() ? "" : fmt::format(" class=\"{}\"", style_class);
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, html);
}

/// Escapes a sentence, and turns text in backticks into <code> elements.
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
  if (is_overhead(lane)) {
    return "phase";
  }
  return is_on_device(lane) ? "device" : "host";
}

std::string lane_rows(const Analysis& analysis, const Report& report) {
  const Table table = lane_table(analysis);
  const auto figures = [](const Cells& cells) { return std::span(cells).subspan(1); };
  std::string html =
      element("tr", "",
              element("th", "words", table.headings.front()) + time_axis(analysis.wall_s) +
                  cells_html("th", "", figures(table.headings)));
  for (std::size_t index = 0; index < analysis.rows.size(); ++index) {
    const Row& row = analysis.rows[index];
    const bool is_longest = !is_overhead(row.lane) && row.name == limiting_lane(report);
    const std::string chart =
        area_chart(mean_concurrency(row.intervals, analysis.wall_s), row.peak_concurrency);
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
  // If the chart were scaled to a budget far above the peak, it would be a flat line.
  const bool is_near = pool.budget_bytes <= 8 * pool.peak_bytes;
  const auto peak = static_cast<double>(pool.peak_bytes);
  const auto budget = static_cast<double>(pool.budget_bytes);
  const std::string top =
      is_near ? element("span", "budget", "budget " + format_bytes(pool.budget_bytes))
              : element("span", "", "the budget is far above this scale");
  const Cells figures{format_bytes(pool.peak_bytes), format_bytes(pool.budget_bytes),
                      format_percent(peak, budget)};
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
                   cells_html(tag, "words", cells.first(table.text_columns)) +
                       element(tag, "bar", bar) +
                       cells_html(tag, "", cells.subspan(table.text_columns)));
  };
  std::string html = row("th", table.headings, "");
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const double share = percent(analysis.kernels[index].seconds, analysis.kernels_s);
    html += row("td", table.rows[index], fmt::format(R"(<i style="width:{:.1f}%"></i>)", share));
    html += '\n';
  }
  return html;
}

}  // namespace

std::vector<double> mean_concurrency(std::span<const Interval> intervals, double wall_s,
                                     int columns) {
  std::vector<double> means(columns);
  const double columns_per_s = wall_s > 0 ? columns / wall_s : 0;
  for (const Interval& interval : intervals) {
    const double start = interval.start_s * columns_per_s;
    const double end = interval.end_s * columns_per_s;
    for (int column = column_at(start, columns); column <= column_at(end, columns); ++column) {
      means[column] += std::max(std::min(end, column + 1.0) - std::max<double>(start, column), 0.0);
    }
  }
  return means;
}

std::vector<double> peak_bytes(std::span<const trace::MemorySample> samples,
                               std::int64_t trace::MemorySample::* pool, double wall_s,
                               int columns) {
  std::vector<double> peaks(columns);
  const double columns_per_s = wall_s > 0 ? columns / wall_s : 0;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const double end_s = index + 1 < samples.size() ? samples[index + 1].time_s : wall_s;
    const int first = column_at(samples[index].time_s * columns_per_s, columns);
    for (int column = first; column <= column_at(end_s * columns_per_s, columns); ++column) {
      peaks[column] = std::max(peaks[column], static_cast<double>(samples[index].*pool));
    }
  }
  return peaks;
}

std::string area_chart(std::span<const double> values, double full) {
  std::string path = fmt::format("M0 {}", chart_levels);
  int last_level = 0;
  for (std::size_t column = 0; column <= values.size(); ++column) {
    const int level = column < values.size() ? level_of(values[column], full) : 0;
    if (level != last_level) {
      path += fmt::format("H{}V{}", column, chart_levels - level);
      last_level = level;
    }
  }
  return fmt::format(R"(<svg viewBox="0 0 {} {}" preserveAspectRatio="none"><path d="{}Z"/></svg>)",
                     values.size(), chart_levels, path);
}

double tick_seconds(double wall_s) {
  const double least_s = std::max(wall_s / 8, 1e-4);
  const double power = std::pow(10, std::floor(std::log10(least_s)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least_s) {
      return factor * power;
    }
  }
  return 10 * power;
}

std::string page(const trace::Recording& recording, const Report& report,
                 const JobSettings& settings) {
  const Analysis analysis = analyse(recording, report);
  const double tick_percent = percent(tick_seconds(analysis.wall_s), analysis.wall_s);
  return fmt::format(fmt::runtime(page_template),  //
                     fmt::arg("style", page_style), fmt::arg("title", page_title(report)),
                     fmt::arg("facts", run_facts(report)), fmt::arg("notices", notices(report)),
                     fmt::arg("verdict", with_code(verdict(analysis, report, settings))),
                     fmt::arg("wall", format_seconds(analysis.wall_s)),
                     fmt::arg("start", format_seconds(analysis.start_s)),
                     fmt::arg("steps", format_seconds(analysis.pixel_work_s)),
                     fmt::arg("finish", format_seconds(analysis.finish_s)),
                     fmt::arg("tick_percent", tick_percent),
                     fmt::arg("hidden", analysis.rows.empty() ? " hidden" : ""),
                     fmt::arg("lanes", lane_rows(analysis, report)),
                     fmt::arg("memory", memory_rows(recording, report.memory, analysis.wall_s)),
                     fmt::arg("kernels", kernel_rows(analysis)));
}

}  // namespace millrace::profile
