#pragma once

#include <algorithm>
#include <string>

#include "millrace/report.hpp"
#include "profile/analysis.hpp"
#include "profile/verdict.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

/// A recording and a report that a test builds by hand.
struct FakeRun {
  trace::Recording recording;
  Report report{.wall_s = 10, .devices = {{"Card", "gpu"}}};
  JobSettings settings;

  trace::Span& add(Lane lane, const std::string& name, double start_s, double end_s,
                   int thread = 1) {
    const auto found = std::ranges::find(recording.names, name);
    const auto index = static_cast<std::size_t>(found - recording.names.begin());
    if (found == recording.names.end()) {
      recording.names.push_back(name);
    }
    recording.spans.push_back({lane, is_on_device(lane) ? 0 : thread, start_s, end_s, index});
    return recording.spans.back();
  }

  Analysis analysis() const { return analyse(recording, report); }
  std::string sentence() const { return verdict(analysis(), report, settings); }
};

}  // namespace millrace::profile
