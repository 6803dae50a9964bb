#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "run/pass_setting.hpp"
#include "run/seating.hpp"

namespace millrace::run {

/// Readies a device. No chunk gets one of its slots until this is done.
struct Open {
  Station* station = nullptr;
};

struct Gather {
  Slot* slot = nullptr;
};

/// Upload, kernels and download.
struct Compute {
  Slot* slot = nullptr;
};

/// Copies a slot's shares.
struct Scatter {
  Slot* slot = nullptr;
};

using Task = std::variant<Open, Decode, Gather, Compute, Scatter, Encode>;

/// A task that is done, or why one is not. A pass begins with an empty one.
struct Outcome {
  std::optional<Task> task;
  std::exception_ptr failure;
  Station* culprit = nullptr;  ///< Whose device was at work on a task that failed.
};

/// Does all the bookkeeping of a pass, and touches no pixel. For one thread at a time.
///
/// It gives out a task only when all that the task needs is at hand, so no task waits. Chunks take
/// blocks and slots in the order of the walk, so the first one under way can always finish.
class Dispatcher {
 public:
  explicit Dispatcher(const PassSetting& setting);

  /// The tasks that can start now. After a failure or a stop there are none.
  std::vector<Task> follow(const Outcome& outcome);

  /// For when no task is left. Throws the first failure.
  void conclude() const;

 private:
  void done(const Open& open);
  void done(const Decode& decode);
  void done(const Gather& gather);
  void done(const Compute& compute);
  void done(const Scatter& scatter);
  void done(const Encode& encode);
  void stop_reading(Slot& slot);
  void show_progress() const;

  bool hold_next_chunk();
  void pass(const Chunk& chunk);
  bool seat_next_chunk();
  void employ_workers();

  const PassSetting& setting_;
  std::map<plan::StoreId, Intake> intakes_;
  std::map<plan::StoreId, Outlet> outlets_;
  Seating seating_{setting_};

  std::int64_t steps_ = setting_.planned.schedule.walk.steps(setting_.region);
  std::int64_t next_step_ = 0;
  std::optional<Chunk> holding_;  ///< It has some of its blocks.
  std::deque<Chunk> waiting_;     ///< They have all their blocks, and no slot.
  std::vector<Task> tasks_;
  std::exception_ptr failure_;
};

}  // namespace millrace::run
