#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "millrace/observer.hpp"
#include "run/findings.hpp"
#include "run/open_store.hpp"
#include "run/tally.hpp"
#include "run/team.hpp"

namespace millrace::run {

/// What the planes and passes of an item share. It outlives their runs.
struct ItemSetting {
  std::filesystem::path spool_folder;
  memory::Governor& governor;
  memory::Ledger& ledger;
  Tally& tally;
  Team& team;
  bool shares_devices = false;  ///< With other items, so that one device is enough for a pass.
  const Observer& observer;
  std::function<void(const std::string&)> warn;
  trace::Recorder* recorder = nullptr;
  HeadStart& head_start;
  Findings* findings = nullptr;
};

/// Takes the memory for a region of the plan's first pass, and runs it. Returns what the pass has
/// counted there, if it measures. It begins to read while the devices are still opening.
std::vector<std::uint64_t> attempt_pass(const ItemSetting& setting, const Preparation& prepared,
                                        std::vector<OpenStore>& stores, const Rect& region);

}  // namespace millrace::run
