#pragma once

#include "stage/registry.hpp"

namespace millrace::stages {

/// Every stage that comes with Millrace.
stage::Registry builtin_stages();

}  // namespace millrace::stages
