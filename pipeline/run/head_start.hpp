#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "formats/dataset.hpp"
#include "memory/governor.hpp"
#include "plan/describe.hpp"
#include "run/tally.hpp"
#include "trace/recorder.hpp"

namespace millrace::run {

/// Lets a run decode from its first moment. Finding and opening a GPU takes a third of a second,
/// and there is no plan until it is found. This outlives the sources that it is given.
struct HeadStart {
  std::int64_t bytes = 0;
  int threads = 1;
  memory::Governor& governor;
  Tally& tally;
  trace::Recorder* recorder = nullptr;
  std::stop_source until;    ///< For when the device is ready.
  std::stop_source abandon;  ///< Gives back all of its memory. No reader may be at work.
};

/// Starts to decode the first blocks that the job needs of its compressed inputs, and replaces each
/// of those by a source whose readers take the blocks over. A failure is left for them to meet.
void give_head_start(const HeadStart& start, const job::Job& job,
                     const plan::Description& description,
                     std::vector<std::unique_ptr<formats::BlockSource>>& inputs);

}  // namespace millrace::run
