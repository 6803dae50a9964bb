#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/geometry.hpp"
#include "core/metadata.hpp"
#include "core/output_format.hpp"
#include "core/read_options.hpp"
#include "core/sample_type.hpp"
#include "graph/registry.hpp"
#include "graph/routine.hpp"
#include "job/portion.hpp"

namespace millrace::job {

/// A `nodata` key.
struct NodataChoice {
  bool given = false;
  std::optional<double> value;  ///< Empty for `none`. It may be NaN.
};

/// The `scale` and `offset` keys. Each is empty, one number for all bands, or one for each.
struct Scaling {
  std::vector<double> scales;
  std::vector<double> offsets;

  bool empty() const { return scales.empty() && offsets.empty(); }
};

struct Input {
  std::string name;  ///< "input" for a single one.
  std::filesystem::path path;
  NodataChoice nodata;
  std::string place;  ///< Where it was written, to start a message: "job.yaml:7", "-i".
  std::optional<std::int64_t> page;  ///< Empty for every plane.
  ReadOptions reading;
  std::optional<bool> unscale;
  bool ignores_alpha = false;  ///< The band that the file calls alpha is an ordinary band.
  Scaling scaling;
};

/// Images are numbered: first the inputs, then the result of each step.
using ImageIndex = std::size_t;

struct Stage {
  const graph::Definition* definition = nullptr;
  graph::Arguments arguments;
  std::optional<ImageIndex> from;  ///< Empty for a generator.
  std::string name;                ///< Its `as`, or empty. No two images have one name.
  std::string place;
};

struct Output {
  std::filesystem::path path;  ///< With `{page}` still in it, if it has that.
  ImageIndex from = 0;
  std::optional<SampleType> type;
  bool clip = false;
  NodataChoice nodata;
  KeptMetadata metadata;
  Scaling scaling;
  std::vector<std::string> band_names;  ///< Empty to keep the result's.
  OutputFormat format;
  std::string place;
  /// The text of `path` around each `{page}`. Empty if all planes go to one file.
  std::vector<std::string> path_pieces;

  bool is_by_page() const { return !path_pieces.empty(); }
  std::filesystem::path path_of(std::int64_t page) const;
};

enum class Precision { automatic, float32, float64 };

struct DeviceChoice {
  enum class Kind { automatic, gpu, cpu, all, listed };
  Kind kind = Kind::automatic;
  std::vector<int> indices;  ///< Of a list, in rising order.
};

/// The resources that `millrace tune` searches. No pixel depends on them.
struct LaunchConfig {
  std::optional<Size> chunk;
  std::optional<int> buffers;
  std::optional<Size> work_group;
  std::optional<Size> work_item;  ///< In pixels.
  std::optional<graph::ScratchIn> scratch_in;

  bool operator==(const LaunchConfig&) const = default;
};

/// An empty member is left to the engine.
struct Resources {
  DeviceChoice device;
  std::optional<std::int64_t> device_memory_bytes;
  std::optional<std::int64_t> max_alloc_bytes;
  std::optional<std::int64_t> host_memory_bytes;
  LaunchConfig launch;
  bool use_tuning = true;
  std::optional<int> threads;
  bool shares_device = false;    ///< With other items of its batch, or other jobs of a server.
  bool may_use_reserve = false;  ///< It may use the memory that an engine reserves for such runs.
  double max_launch_ms = 250;
  bool fast_math = false;
  Precision precision = Precision::automatic;
};

/// A job that has passed every check that needs no image. Its paths are ready to open, and it
/// points into the registry that it was checked against. With no output, it only measures.
struct Job {
  std::vector<Input> inputs;
  std::vector<Stage> stages;
  std::vector<Output> outputs;
  /// Converts a result to sRGB, for an output that does not keep its ICC profile.
  std::optional<Stage> to_srgb;
  Resources resources;
  Portion portion;
  std::string provenance;  ///< For its outputs' records. With none, they get none.

  std::vector<std::filesystem::path> input_paths() const;
  /// Whether any output must reach the disk before it counts as written.
  bool syncs() const;
};

}  // namespace millrace::job
