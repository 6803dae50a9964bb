#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "millrace/array.hpp"
#include "millrace/error.hpp"
#include "millrace/export.hpp"
#include "millrace/observer.hpp"
#include "millrace/report.hpp"
#include "millrace/tiles.hpp"

namespace millrace {

MILLRACE_API std::string version();

/// Reads an amount of memory as a job file gives it, such as "256 MiB". Throws Error, which calls
/// the amount `name`, if the text is no such amount.
MILLRACE_API std::int64_t parse_memory_size(const std::string& text, const std::string& name);

/// A job file and changes to it. Each change is one of the command line's, and takes the same
/// text. A job is checked as a whole when it is run.
class MILLRACE_API Job {
 public:
  /// An empty job.
  Job();
  Job(const Job& other);
  Job& operator=(const Job& other);
  ~Job();

  /// Throws Error if the file cannot be read.
  static Job load(const std::filesystem::path& file);
  /// Paths in the text are relative to `folder`, or else to the working directory.
  static Job from_yaml(const std::string& text, const std::filesystem::path& folder = {});

  Job& input(const std::filesystem::path& path);                           ///< -i PATH
  Job& input(const std::string& name, const std::filesystem::path& path);  ///< -i NAME=PATH
  Job& inputs(const std::vector<std::filesystem::path>& paths);            ///< -i PATH PATH...
  Job& input_option(const std::string& key, const std::string& value);     ///< -I KEY=VALUE
  Job& stage(const std::string& yaml);                                     ///< -s STAGE
  Job& output(const std::filesystem::path& path);                          ///< -o PATH
  Job& output_option(const std::string& key, const std::string& value);    ///< -O KEY=VALUE
  Job& variable(const std::string& name, const std::string& value);        ///< --set NAME=VALUE
  Job& resource(const std::string& key, const std::string& value);  ///< A key of `resources`.
  Job& resume(bool skip_finished = true);                           ///< --resume
  Job& shard(int index, int count);                                 ///< --shard INDEX/COUNT
  Job& keep_parts(bool after_merge = true);                         ///< --keep-parts

  /// Takes an input from the caller's memory, in place of a file. The samples are read where they
  /// are, so they must stay valid and unchanged while the job runs.
  ///
  /// An array is a measurement, and three bands are RGB. With `input_option("kind", "picture")`,
  /// the last of two or four bands is alpha. Several planes are a stack along z. A job with an
  /// array cannot be resumed or sharded.
  Job& input(const InputArray& array);
  Job& input(const std::string& name, const InputArray& array);

  /// Writes a region of the result to the caller's memory, in place of the job's one output file.
  /// The region starts at `offset`, and has the array's width, height and planes. Only the region
  /// is computed, and its pixels are exactly those of the whole result.
  ///
  /// The array must have the result's bands and type, which Engine::result_shape() gives. Its range
  /// of addresses must not overlap an input array's. Output options that choose values, such as
  /// `type` and `nodata`, apply, and those that choose a file's encoding are ignored. After a
  /// failed run, any part of the array may have been written.
  Job& output(const OutputArray& array, const ArrayOffset& offset = {});

  /// As for an array, but the pixels come from or go to a function of the caller's.
  Job& input(const std::string& name, InputReader reader);
  Job& output(OutputTiles tiles);

  /// Lets the job use the caller's function as a stage called `name`, which has no parameters. Such
  /// a job cannot be resumed or sharded.
  Job& define_stage(const std::string& name, TileFunction function);

  /// Makes this job and its later copies measure each statistic once, and not in every run. That
  /// suits runs that compute regions of one result. The inputs and stages must not change.
  Job& share_statistics();

  /// Marks a job that another run on the same engine waits for, as when a TileFunction runs it. It
  /// could wait forever for that run's memory, so the caps apply to the runs of each depth apart.
  Job& nested(int depth = 1);

  /// Makes the checks that need no image, and throws Error if one fails.
  void check() const;

 private:
  friend class Engine;
  struct State;
  std::unique_ptr<State> state_;
};

/// Keeps devices open and kernels compiled from one run to the next.
class MILLRACE_API Engine {
 public:
  /// Caps on all of the engine's runs together, for each device and for the host. A job's
  /// `resources` can lower them for itself.
  struct Options {
    std::optional<std::int64_t> device_memory_bytes;
    std::optional<std::int64_t> host_memory_bytes;
    /// Keeps the device's buffers after a run, which makes the next run of that size start sooner.
    /// They count against the cap, and free_buffers() frees them.
    bool keeps_buffers = false;
  };

  Engine();
  explicit Engine(const Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Runs the job to its end, for each file of its first input. A failure is returned in
  /// Report::error, not thrown. Several threads may call this at once; a run waits while others
  /// hold the memory that it needs.
  [[nodiscard]] Report run(const Job& job, const Observer& observer = {});
  /// As run(), but for `millrace measure` and `millrace merge`, which come before and after the
  /// shards of a job.
  [[nodiscard]] Report measure(const Job& job, const Observer& observer = {});
  [[nodiscard]] Report merge(const Job& job, const Observer& observer = {});

  /// The shape of the array that would hold the job's whole result. The job needs no output, and
  /// may not have several. This reads only headers, and opens no device. Throws Error if the job
  /// is wrong, or if its planes differ in shape.
  ArrayShape result_shape(const Job& job);
  /// Like result_shape(), but gives the JSON of `millrace info --json`. The fields that describe a
  /// file, such as its blocks and levels, are those of the job's first input.
  std::string describe(const Job& job);

  /// What a scheduler must know to run a job in shards.
  struct Sharding {
    int measuring_rounds = 0;  ///< How often measure() must run on every shard, before run() does.
    int most_shards = 1;       ///< Further shards would have no work.
  };
  /// Reads only headers, and opens no device. Throws Error if the job is wrong.
  Sharding sharding(const Job& job);

  void free_buffers();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace
