#pragma once

#include <deque>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/stream.hpp"
#include "run/loan.hpp"
#include "run/preparation.hpp"

namespace millrace::run {

/// One of an item's devices.
struct Member {
  Report::Device account;
  std::shared_future<device::Device&> device;
  bool is_out = false;
  std::exception_ptr failure;  ///< In the latest attempt at a pass.
};

/// A member's place in one attempt at a pass.
struct Station {
  Member& member;
  const plan::Limits& limits;
  memory::Bytes capacity;
  plan::PlannedPass planned;
  std::unique_ptr<memory::Grant> grant;
  std::unique_ptr<device::DeviceStream> stream;
};

/// The devices of an item, through all of its planes and passes.
class Team {
 public:
  explicit Team(const Loan& loan) : loan_(loan) {}

  /// Begins to open them. Only the first call does anything.
  void enlist(const std::vector<device::Info>& devices);

  /// Up to `most` stations for the plan's first pass, by rising device. They go to the members that
  /// have least to do, and have no grants yet. Throws a Refusal if the pass fits none.
  std::vector<Station> staff(const Preparation& prepared, std::int64_t most);

  /// After a failed attempt, puts out the members that failed, unless that would leave none.
  /// Returns a warning for each.
  std::vector<std::string> drop_failed();

  std::vector<Report::Device> accounts() const;

 private:
  /// Those that only lacked memory are better than none.
  void recall_refusers();

  const Loan& loan_;
  std::deque<Member> members_;  ///< By Preparation::devices.
};

}  // namespace millrace::run
