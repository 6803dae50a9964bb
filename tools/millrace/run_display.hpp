#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "job/batch.hpp"
#include "millrace/observer.hpp"
#include "millrace/report.hpp"

namespace millrace::cli {

/// Shows a run on standard error: a bar on a terminal, and a few plain lines anywhere else.
class RunDisplay {
 public:
  /// A quiet display shows only warnings and failures.
  explicit RunDisplay(bool quiet);
  RunDisplay(const RunDisplay&) = delete;
  RunDisplay& operator=(const RunDisplay&) = delete;

  /// The observer must not outlive the display.
  Observer observer();
  /// Erases the bar, prints a summary, and lists the items that failed.
  void finish(const Report& report, const job::Batch& batch);

 private:
  using Clock = std::chrono::steady_clock;

  void show_failures(const Report& report);
  void show_progress(const Progress& progress);
  std::string rate_text(const Progress& progress) const;
  void draw_bar(double fraction, const std::string& rate_text);
  void erase_bar();
  void show_line(std::string_view line);

  bool quiet_;
  bool terminal_;
  bool bar_shown_ = false;
  int quarters_shown_ = 0;
  Clock::time_point drawn_at_;
  // The rate counts from the first progress report, which leaves out opening the device.
  std::optional<Clock::time_point> first_at_;
  std::int64_t first_pixels_ = 0;
};

}  // namespace millrace::cli
