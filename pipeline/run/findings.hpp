#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "run/preparation.hpp"

namespace millrace::run {

/// What measuring passes have counted, so that a measurement that many runs share is made once.
/// Thread-safe.
class Findings {
 public:
  /// Whoever holds the mutex and finds no counts measures them.
  struct Entry {
    explicit Entry(std::string text) : key(std::move(text)) {}

    std::string key;
    std::mutex mutex;
    std::vector<std::uint64_t> counts;
  };

  enum class Runs {
    items,    ///< Of one batch. They share what does not come from their first input.
    samples,  ///< Of one item. They share everything.
  };

  explicit Findings(Runs runs) : runs_(runs) {}

  /// For a plane's `nth` measuring pass. Null if no other run could use it.
  std::shared_ptr<Entry> entry_for(const Preparation& prepared, const plan::Pass& pass, int nth);

 private:
  Runs runs_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Entry>> entries_;  ///< The newest last.
};

}  // namespace millrace::run
