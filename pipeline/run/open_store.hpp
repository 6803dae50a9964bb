#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "io/sink.hpp"
#include "io/source.hpp"

namespace millrace::run {

/// The file of a plan::Store. It outlives any one attempt at a pass, so a second attempt can go on
/// where the first stopped.
struct OpenStore {
  std::unique_ptr<io::Source> source;  ///< Null for an output.
  io::Sink* sink = nullptr;            ///< Null for an input.
  Part part;
  std::unique_ptr<io::Sink> spool;  ///< Owns `sink`, unless that is an output's.
  /// By block: it has been written or, in an input, decoded at least once.
  std::vector<bool> done;
  std::int64_t written_px = 0;
};

}  // namespace millrace::run
