#pragma once

#include <map>
#include <vector>

#include "run/pass_run.hpp"
#include "run/remainder.hpp"

namespace millrace::run {

class KeptCounts;

/// Takes one prepared plane through its passes.
class PlaneRun {
 public:
  /// It uses up the plan of `prepared`, and writes the blocks of `stores` that are not done. With
  /// `kept`, it measures only what that asks for. Progress counts `later_planes` as being like
  /// this.
  PlaneRun(const ItemSetting& setting, Preparation& prepared, std::vector<OpenStore> stores,
           KeptCounts* kept, std::int64_t later_planes);

  /// Where a device fails or refuses memory, the others go on. Where the last one refuses, it plans
  /// the pass again with less.
  void run();

 private:
  /// `nth` counts from the next measuring pass.
  std::map<int, Rect> slices_of(int nth, Size size) const;
  Remainder remainder() const;
  void run_pass();
  void open_spools(const Remainder& left);
  void close_spools();
  void measure();
  void measure_slices();
  /// False if there is no way to go on.
  bool recover(const Error& error);
  bool replan_pass();

  const ItemSetting& setting_;
  Preparation& prepared_;  ///< Its plan has only the passes that are left.
  std::vector<OpenStore> stores_;
  KeptCounts* kept_;
  int measurements_ = 0;
  int plain_retries_ = 0;
  std::int64_t later_pixels_;
};

}  // namespace millrace::run
