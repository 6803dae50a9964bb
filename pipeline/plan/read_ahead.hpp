#pragma once

#include "plan/plan.hpp"

namespace millrace::plan {

/// Gives the first pass room for more decoded blocks, out of what is left of the host's budget, so
/// that the cores have work while the device opens. Only files that take decoding get any.
void add_read_ahead(Plan& plan, const Limits& limits);

}  // namespace millrace::plan
