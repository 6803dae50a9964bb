#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/callers_image.hpp"
#include "core/geometry.hpp"
#include "core/metadata.hpp"
#include "core/output_format.hpp"
#include "core/path_sandbox.hpp"
#include "core/planes.hpp"
#include "core/read_options.hpp"
#include "core/sample_type.hpp"
#include "graph/graph.hpp"
#include "graph/registry.hpp"
#include "job/portion.hpp"

namespace millrace::storage {
class RemoteFiles;
}

namespace millrace::job {

/// The `nodata` key of an input or an output.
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

/// The `t` or `z` key of an input: the positions along that axis that are read.
struct AxisRange {
  char axis = 'Z';
  std::int64_t first = 0;
  std::int64_t end = 1;
};

struct Input {
  std::string name;  ///< "input" if the job has the single key `input`.
  std::filesystem::path path;
  NodataChoice nodata;
  std::string place;  ///< Where the path was written, for messages: "job.yaml:7" or "-i".
  std::optional<std::int64_t> page;  ///< The one plane to read. Empty to read them all.
  ReadOptions reading;
  std::optional<bool> unscale;
  bool ignores_alpha = false;  ///< The band that the file calls alpha is an ordinary band.
  Scaling scaling;
  /// Where the file, and any that it names, must lie. Null if they may lie anywhere.
  std::shared_ptr<const PathSandbox> sandbox;
  /// The pixels, if the caller holds them. `path` is then only a name for messages.
  std::optional<CallersImage> callers_image;
  std::vector<AxisRange> ranges;  ///< They apply before `page`.
  /// The input is all the files that its paths match, which `files` lists. `path` is the first.
  bool is_each = false;
  std::vector<std::filesystem::path> files;
  std::optional<std::string> crs;
  std::optional<Affine> transform;
  /// The axis, 'Z' or 'T', that the key `along` gives the files, or `axes` gives the pages.
  std::optional<char> axis;
  bool has_level_key = false;  ///< Without it, a stage that shrinks may read a reduced level.
  /// What a run knows of its URLs, which all its inputs share. Null until a run sets it.
  std::shared_ptr<storage::RemoteFiles> remote_files;

  /// Whether a stage must join the input's files.
  bool is_collection() const { return is_each && !axis; }
  /// What messages and reports call the input's file.
  std::string shown_path() const;
};

/// The number of an image in a job. The inputs come first, then the result of each stage.
using ImageIndex = std::size_t;

/// One item of `stages`: a registered stage, its arguments, and the image that it takes.
struct Stage {
  const graph::Definition* definition = nullptr;
  graph::Arguments arguments;
  std::optional<ImageIndex> from;  ///< Empty for a stage that generates its image.
  std::string name;                ///< The `as` key, or empty. Names are unique in a job.
  std::string place;
  std::vector<std::string> files;  ///< The files that the arguments name.
};

/// An array that takes the region of a result that starts at `offset`.
struct ArrayRegion {
  /// With null data, the region is the whole result, which goes to `tiles` or is only described.
  OutputArray array;
  ArrayOffset offset;
  std::optional<OutputTiles> tiles;
};

/// What `{page}`, `{t}` and `{z}` stand for in an output's path.
struct PlaneNumbers {
  std::int64_t page = 0;
  std::int64_t t = 0;
  std::int64_t z = 0;
};

struct Output {
  std::filesystem::path path;  ///< May still hold `{page}`, `{t}` or `{z}`: see path_of().
  ImageIndex from = 0;
  std::optional<ImageIndex> intensity;  ///< The image that a table measures under each label.
  std::optional<SampleType> type;
  bool clip = false;
  NodataChoice nodata;
  KeptMetadata metadata;
  Scaling scaling;
  std::vector<std::string> band_names;  ///< Empty to keep the result's.
  OutputFormat format;
  std::string place;
  /// The texts and the names of the placeholders that alternate in `path`, from a text to a text.
  /// Empty if all planes go to one file.
  std::vector<std::string> path_pieces;
  /// Where the file must lie. Null if it may lie anywhere.
  std::shared_ptr<const PathSandbox> sandbox;
  /// Where the pixels go, if that is memory. `path` is then only a name for messages.
  std::optional<ArrayRegion> region;

  /// Whether the planes may go to several files.
  bool is_split() const { return !path_pieces.empty(); }
  bool has_placeholder(std::string_view name) const;
  std::filesystem::path path_of(const PlaneNumbers& numbers) const;
  /// The planes of a series that each file holds.
  PlaneSeries in_one_file(PlaneSeries series) const;
};

enum class Precision { automatic, float32, float64 };

struct DeviceChoice {
  enum class Kind { automatic, gpu, cpu, all, listed };
  Kind kind = Kind::automatic;
  std::vector<int> indices;  ///< For Kind::listed, in ascending order.
};

/// How work is divided and launched on a device. `millrace tune` searches these settings, and no
/// output pixel depends on them. The planner chooses any that is left empty.
struct LaunchConfig {
  std::optional<Size> chunk;
  std::optional<int> buffers;
  std::optional<Size> work_group;
  std::optional<Size> work_item;  ///< In pixels.
  std::optional<graph::ScratchIn> scratch_in;

  bool operator==(const LaunchConfig&) const = default;
};

/// The `resources` of a job. The engine chooses any member that is left empty.
struct Resources {
  DeviceChoice device;
  std::optional<std::int64_t> device_memory_bytes;
  std::optional<std::int64_t> max_alloc_bytes;
  std::optional<std::int64_t> host_memory_bytes;
  LaunchConfig launch;
  bool use_tuning = true;
  std::optional<int> threads;
  bool shares_device = false;    ///< Other items or server jobs use the device too.
  bool may_use_reserve = false;  ///< The run may use the memory set aside for small jobs.
  int nesting_depth = 0;         ///< See millrace::Job::nested().
  double max_launch_ms = 250;
  bool fast_math = false;
  Precision precision = Precision::automatic;
};

/// A job that has passed every check that needs no image. Its paths are ready to open, and it
/// points into the registry that it was checked against. A job with no output only measures.
struct Job {
  std::vector<Input> inputs;
  std::vector<Stage> stages;
  std::vector<Output> outputs;
  /// The stage that converts a result to sRGB, for an output that does not keep its ICC profile.
  std::optional<Stage> to_srgb;
  Resources resources;
  Portion portion;
  std::string provenance;  ///< Stored in each output's record. Empty to write no records.

  std::vector<std::filesystem::path> input_paths() const;
  /// The numbers of an output's plane. Where the first input chooses some planes of its file, a
  /// lone page and the positions along t and z are numbered as they are there.
  PlaneNumbers numbers_of(const PlaneNumbering& planes, std::int64_t plane) const;
  /// The numbers of the first plane of each file that an output with these planes writes.
  std::vector<PlaneNumbers> files_of(const Output& output, const Planes& planes) const;
  /// Whether any output must reach the disk before it counts as written.
  bool syncs() const;
  /// Whether an input, a stage or the output is the calling program's own. Such a job leaves no
  /// record for a later resume.
  bool depends_on_caller() const;
  /// The region of a job that writes to memory, which is then its only output. Otherwise null.
  const ArrayRegion* array_output() const {
    return !outputs.empty() && outputs.front().region ? &*outputs.front().region : nullptr;
  }
  /// Which tiles the caller takes of the result. Null unless it takes tiles, and only some.
  const std::vector<bool>* wanted_tiles() const;
};

}  // namespace millrace::job
