#pragma once

#include "job/portion.hpp"
#include "run/preparation.hpp"

namespace millrace::run {

/// Leaves `work` only the passes of the portion's step, and sets the measurements and the share.
/// It looks at passes before they are planned, so every shard finds the same.
void keep_portion(const job::Portion& portion, const plan::Description& description,
                  plan::Work& work, Preparation& prepared);

}  // namespace millrace::run
