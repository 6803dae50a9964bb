#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>
#include "job/job.hpp"

// The search for the fastest launch configuration: chunk, slots, work-group, work-item and scratch.
namespace millrace::tune {

/// Estimated times for the whole job, scaled up from one run of its sample.
struct Timing {
  double run_s = 0;     ///< The wall time, without opening the device or compiling.
  double kernel_s = 0;  ///< The time in the stages' kernels alone.
};

using Timings = std::vector<Timing>;
using Metric = double Timing::*;

double minimum(const Timings& timings, Metric metric);
double median(const Timings& timings, Metric metric);

/// Estimates how far two series of the same configuration might differ. It is the wider of the two
/// ranges, and at least 3% of the first's median. A series of five or more drops its slowest run.
double noise_s(const Timings& one, const Timings& other, Metric metric);

/// Whether the challenger's median is lower by more than the noise.
bool beats(const Timings& challenger, const Timings& baseline, Metric metric);

/// Runs a sample of a job in a given configuration. Tests substitute a fake.
class Runner {
 public:
  struct Check {
    std::size_t digest = 0;  ///< A hash of all the output pixels.
    std::string obstacle;    ///< Why the configuration cannot run as asked, or empty if it can.
  };

  virtual ~Runner() = default;

  /// Runs a configuration for the first time, which also compiles its kernels.
  virtual Check check(const job::LaunchConfig& config) = 0;
  virtual Timing time(const job::LaunchConfig& config) = 0;
  /// The time since tuning began.
  virtual double elapsed_s() const = 0;
};

/// The values to try for each field. The likeliest winners come first, since time may run out.
struct SearchSpace {
  job::LaunchConfig untuned;
  std::vector<graph::ScratchIn> scratch_places;
  std::vector<Size> work_items;
  std::vector<Size> work_groups;
  std::vector<Size> chunks;
  std::vector<int> buffers;
};

struct Candidate {
  job::LaunchConfig config;
  Timings timings;       ///< Empty if the candidate was rejected.
  std::string obstacle;  ///< Why it was rejected.
};

struct SearchResult {
  enum class Verdict { out_of_time, nothing_to_search, untuned, faster_kernels, faster_run };

  std::vector<Candidate> candidates;  ///< The untuned configuration is the first.
  std::size_t untried = 0;            ///< The values skipped for lack of time.
  /// The untuned configuration and the best others, timed again in alternation.
  std::vector<Candidate> finalists;
  Verdict verdict = Verdict::out_of_time;
  std::size_t winner = 0;  ///< Indexes the finalists.
};

/// Searches by coordinate descent: it varies one field at a time, and keeps each gain. It aims to
/// end within `seconds`, judging by its earlier runs, but always times the untuned configuration.
SearchResult search(const SearchSpace& space, Runner& runner, double seconds);

/// Updates the `previous` tuned configuration with a search's result. Fields in which the winner
/// differs from the untuned configuration are set. Other fields that were fully searched are
/// cleared.
job::LaunchConfig config_to_remember(const SearchResult& result, const job::LaunchConfig& previous);

}  // namespace millrace::tune
