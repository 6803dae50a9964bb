#pragma once

#include "graph/registry.hpp"

namespace millrace::stages {

/// Every stage that comes with Millrace.
graph::Registry builtin_stages();

// stages/FAMILY/NAME.cpp defines NAME_stage(), and the build lists those files.
#define MILLRACE_STAGE(name) graph::Definition name##_stage();
#include "stage_list.inc"
#undef MILLRACE_STAGE

}  // namespace millrace::stages
