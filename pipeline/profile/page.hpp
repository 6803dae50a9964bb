#pragma once

#include <string>

#include "millrace/report.hpp"
#include "profile/verdict.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

/// One HTML page that has no script and loads nothing. Its size does not grow with the spans.
std::string page(const trace::Recording& recording, const Report& report, const Choices& choices);

}  // namespace millrace::profile
