#pragma once

#include "run/pass_setting.hpp"
#include "run/slot.hpp"

namespace millrace::run {

/// Fills the slot's uploads from its chunk's decoded blocks and from the pass's tables.
void gather(const PassSetting& setting, const Slot& slot);

}  // namespace millrace::run
