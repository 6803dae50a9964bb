#pragma once

#include <string>

#include "millrace/report.hpp"
#include "profile/verdict.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

/// For a terminal: the tables of lanes and of kernels, the memory, and last the verdict.
std::string summary(const trace::Recording& recording, const Report& report,
                    const Choices& choices);

}  // namespace millrace::profile
