#include "run_display.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "batch/batch_report.hpp"
#include "core/error.hpp"
#include "core/units.hpp"
#include "job/node.hpp"
#include "process.hpp"

namespace millrace::cli {
namespace {

constexpr std::chrono::milliseconds redraw_interval{100};
constexpr std::string_view clear_to_line_end = "\x1b[K";

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// Formats a duration as "0:07" or "1:02:03"
std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(std::ceil(seconds));
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// Names the outputs of the items with this status, or counts them if there are many.
std::string files_text(const Report& report, const job::Batch& batch, Report::Status status) {
  constexpr std::size_t max_names = 4;
  std::vector<std::string> names;
  std::size_t count = 0;
  for (std::size_t index = 0; index < report.items.size(); ++index) {
    if (report.items[index].status == status) {
      for (const std::filesystem::path& path : batch::named_item(report, batch, index).outputs) {
        if (++count <= max_names) {
          names.push_back(path);
        }
      }
    }
  }
  return count <= max_names ? job::comma_list(names) : fmt::format("{} files", count);
}

/// The closing line of a run. Empty if no output is complete.
std::string summary(const Report& report, const job::Batch& batch) {
  const std::string written = files_text(report, batch, Report::Status::done);
  const std::string skipped = files_text(report, batch, Report::Status::skipped);
  if (!report.error && written.empty() && skipped.empty()) {
    return "there is nothing for this shard to do";
  }
  if (batch.portion().phase == job::Portion::Phase::check) {
    return skipped.empty() ? "" : fmt::format("found {}", skipped);
  }
  std::string text = skipped.empty() ? "" : fmt::format("skipped {}, already up to date", skipped);
  if (!written.empty()) {
    text += fmt::format(
        "{}wrote {} in {:.2f} s{}; peak memory {} device, {} host", text.empty() ? "" : "; ",
        written, report.wall_s,
        report.limited_by.empty() || batch.portion().phase == job::Portion::Phase::merge
            ? ""
            : ", limited by " + report.limited_by,
        format_bytes(report.memory.device_peak_bytes), format_bytes(report.memory.host_peak_bytes));
  }
  return text;
}

}  // namespace

RunDisplay::RunDisplay(bool quiet) : quiet_(quiet), terminal_(isatty(STDERR_FILENO) == 1) {}

Observer RunDisplay::observer() {
  Observer observer;
  observer.on_warning = [this](const std::string& message) { show_line("warning: " + message); };
  if (!quiet_) {
    observer.on_device = [this](const std::string& name) { show_line("running on " + name); };
    observer.on_progress = [this](const Progress& progress) { show_progress(progress); };
  }
  return observer;
}

void RunDisplay::finish(const Report& report, const job::Batch& batch) {
  erase_bar();
  if (const std::string text = summary(report, batch); !quiet_ && !text.empty()) {
    show_line(text);
  }
  show_failures(report);
}

void RunDisplay::show_failures(const Report& report) {
  for (const Report::Item& item : report.items) {
    // The run's own error is printed afterwards, and explains the items that were cancelled.
    if (report.error && item.status == Report::Status::failed &&
        item.error != report.error->what() && item.error != cancellation_message) {
      const std::string start = item.input.string() + ": ";
      show_line(
          fmt::format("failed: {}{}", item.error.starts_with(start) ? "" : start, item.error));
    }
  }
}

void RunDisplay::show_progress(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (!first_at_) {
    first_at_ = now;
    first_pixels_ = progress.done_pixels;
  }
  const double fraction = static_cast<double>(progress.done_pixels) /
                          static_cast<double>(std::max<std::int64_t>(progress.total_pixels, 1));
  const int quarters = static_cast<int>(fraction * 4);
  if (terminal_ && (!bar_shown_ || fraction >= 1 || now - drawn_at_ >= redraw_interval)) {
    drawn_at_ = now;
    draw_bar(std::min(fraction, 1.0), rate_text(progress));
  } else if (!terminal_ && quarters > quarters_shown_ && fraction < 1) {
    quarters_shown_ = quarters;
    show_line(fmt::format("{}%{}", static_cast<int>(fraction * 100), rate_text(progress)));
  }
}

/// The speed and the time left. Empty until there is progress to measure.
std::string RunDisplay::rate_text(const Progress& progress) const {
  const double seconds = std::chrono::duration<double>(Clock::now() - *first_at_).count();
  if (progress.done_pixels <= first_pixels_ || seconds <= 0) {
    return "";
  }
  const double pixels_per_s = static_cast<double>(progress.done_pixels - first_pixels_) / seconds;
  const auto pixels_left = static_cast<double>(progress.total_pixels - progress.done_pixels);
  return fmt::format("  {:.1f} Mpx/s  {} left", pixels_per_s / 1e6,
                     clock_time(pixels_left / pixels_per_s));
}

void RunDisplay::draw_bar(double fraction, const std::string& rate_text) {
  constexpr int figures_columns = 36;
  // A line that reaches the last column wraps, and then cannot be drawn over.
  const int columns = terminal_columns() - 1;
  const int cells = std::clamp(columns - figures_columns, 0, 50);
  const std::string filled(static_cast<std::size_t>(fraction * cells), '#');
  const std::string bar = cells > 0 ? fmt::format("[{:.<{}}] ", filled, cells) : "";
  const std::string line =
      fmt::format("{}{:3}%{}", bar, static_cast<int>(fraction * 100), rate_text);
  print_to_stderr(fmt::format("\r{}{}", line.substr(0, columns), clear_to_line_end));
  bar_shown_ = true;
}

void RunDisplay::erase_bar() {
  if (bar_shown_) {
    print_to_stderr(fmt::format("\r{}", clear_to_line_end));
    bar_shown_ = false;
  }
}

void RunDisplay::show_line(std::string_view line) {
  erase_bar();
  print_to_stderr(fmt::format("millrace: {}\n", line));
}

}  // namespace millrace::cli
