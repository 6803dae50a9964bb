#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "tune/timing.hpp"

namespace millrace::tune {

/// Runs one sample of a job in any shape.
class Rig {
 public:
  struct Check {
    std::size_t pixels = 0;  ///< A digest of them all.
    std::string obstacle;    ///< Why the shape cannot run as asked, or empty.
  };

  virtual ~Rig() = default;

  /// A shape's first run, which also compiles it.
  virtual Check check(const job::LaunchConfig& shape) = 0;
  virtual Timing time(const job::LaunchConfig& shape) = 0;
  /// Since tuning began.
  virtual double elapsed_s() const = 0;
};

/// The shapes to search. The likeliest values come first, since time may run out.
struct Space {
  job::LaunchConfig untuned;
  std::vector<graph::ScratchIn> scratch_places;
  std::vector<Size> work_items;
  std::vector<Size> work_groups;
  std::vector<Size> chunks;
  std::vector<int> buffers;
};

struct Candidate {
  job::LaunchConfig shape;
  Timings timings;       ///< Empty if it is out.
  std::string obstacle;  ///< Why it is out.
};

struct Findings {
  enum class Verdict { out_of_time, no_rivals, untuned, faster_kernels, faster_run };

  std::vector<Candidate> candidates;  ///< The untuned shape is the first.
  std::size_t untried = 0;            ///< For lack of time.
  /// The untuned shape and its best rivals, timed afresh and in turn.
  std::vector<Candidate> finalists;
  Verdict verdict = Verdict::out_of_time;
  std::size_t winner = 0;  ///< Indexes the finalists.
};

/// Varies one part of the shape at a time, and keeps each gain. It ends within `seconds`, as far as
/// its earlier runs foretell, but always times the untuned shape.
Findings search(const Space& space, Rig& rig, double seconds);

}  // namespace millrace::tune
