#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/geometry.hpp"
#include "core/output_format.hpp"
#include "core/sample_type.hpp"
#include "stage/registry.hpp"

namespace millrace::job {

/// A `nodata` key.
struct NodataChoice {
  bool given = false;
  std::optional<double> value;  ///< Empty for `none`. It may be NaN.
};

struct Input {
  std::string name;  ///< "input" for a single one.
  std::filesystem::path path;
  NodataChoice nodata;
  std::string place;  ///< Where it was written, to start a message: "job.yaml:7", "-i".
};

/// Images are numbered: first the inputs, then the result of each step.
using ImageIndex = std::size_t;

struct Step {
  const stage::Definition* definition = nullptr;
  stage::Arguments arguments;
  std::optional<ImageIndex> from;  ///< Empty for a generator.
  std::string name;                ///< Its `as`, or empty. No two images have one name.
  std::string place;
};

struct Output {
  std::filesystem::path path;
  ImageIndex from = 0;
  std::optional<SampleType> type;
  bool clip = false;
  NodataChoice nodata;
  bool keep_icc_profile = true;  ///< False for `metadata: none`.
  OutputFormat format;
  std::string place;
};

enum class Precision { automatic, float32, float64 };

struct DeviceChoice {
  enum class Kind { automatic, gpu, cpu, index };
  Kind kind = Kind::automatic;
  int index = 0;
};

/// The resources that `millrace tune` searches. No pixel depends on them.
struct Shape {
  std::optional<Size> chunk;
  std::optional<int> buffers;
  std::optional<Size> work_group;
  std::optional<Size> work_item;  ///< In pixels.

  bool operator==(const Shape&) const = default;
};

/// An empty member is left to the engine.
struct Resources {
  DeviceChoice device;
  std::optional<std::int64_t> device_memory_bytes;
  std::optional<std::int64_t> max_alloc_bytes;
  std::optional<std::int64_t> host_memory_bytes;
  Shape shape;
  bool use_tuning = true;
  std::optional<int> threads;
  double max_launch_ms = 250;
  bool fast_math = false;
  Precision precision = Precision::automatic;
};

/// A job that has passed every check that needs no image. Its paths are ready to open, it has at
/// least one output, and it points into the registry that it was checked against.
struct Job {
  std::vector<Input> inputs;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  Resources resources;
};

}  // namespace millrace::job
