#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "core/path_sandbox.hpp"
#include "formats/adapters.hpp"
#include "formats/collection/file_set.hpp"
#include "formats/driver.hpp"
#include "job/job.hpp"
#include "plan/budgets.hpp"
#include "plan/describe.hpp"
#include "plan/pairing.hpp"

namespace millrace::plan {

/// Consecutive planes whose headers agree, so that one Plan serves them all. Most stacks are a
/// single range.
struct PlaneRange {
  std::int64_t first = 0;
  std::int64_t count = 1;
  /// The t and z axes that the planes span, the slowest first. Plain pages have none.
  std::vector<Axis> axes;
};

/// The place of a plane in a file of an output.
struct FilePlane {
  job::PlaneNumbers numbers;  ///< What the placeholders of the output's path stand for.
  PlaneSeries series;         ///< What the file holds of the plane's series.
  std::int64_t index = 0;     ///< The plane's index among those.
};

/// A job with its input Datasets open. It reads headers only, and is for one thread at a time.
///
/// The inputs give the job its axes, as InputPairing says. Stages may change the axes, so each
/// output has its own. The planes of the job, which a `plane` argument counts, are the positions
/// that any output has.
class BoundJob {
 public:
  using Sources = std::vector<std::shared_ptr<const formats::BlockSource>>;

  /// `job` must outlive this object. Throws ErrorKind::job for a page that is not
  /// there, for stacks that do not pair, and for a stage that does not suit its image.
  explicit BoundJob(const job::Job& job, const EngineCaps& caps = {},
                    const formats::DriverTable& drivers = formats::builtin_drivers());

  const job::Job& job() const { return job_; }
  const EngineCaps& caps() const { return caps_; }
  const formats::DriverTable& drivers() const { return drivers_; }
  const Planes& planes() const { return planes_; }
  const Planes& planes_of(std::size_t output) const { return output_planes_.at(output).planes(); }
  PlanePosition position_of(std::int64_t plane) const {
    return result_planes_.position_of(first_plane_ + plane);
  }
  /// The planes that the inputs have in the series of a plane.
  const PlaneSeries& input_series(std::int64_t plane) const {
    return pairing_.numbering().series()[position_of(plane).series];
  }
  /// A number for each position that any image of the job has. Unless a stage adds planes, it is
  /// that of the inputs' plane.
  std::int64_t number_of(PlanePosition position) const { return all_planes_.number_of(position); }
  /// The most planes for which any pass of a range runs.
  std::int64_t most_planes(const PlaneRange& range) const;
  /// Whether the Plan of a range computes the images at a position of its series.
  bool covers(const PlaneRange& range, PlanePosition position) const;
  /// Returns nothing if the output lacks that plane of the job.
  std::optional<FilePlane> file_plane(std::size_t output, std::int64_t plane) const;

  /// Covers every plane, in order. The first call reads every plane's header.
  const std::vector<PlaneRange>& plane_ranges();

  /// The job's graph and results for a plane. The stages run again only if the plane's headers
  /// differ from those of the last call.
  std::shared_ptr<const Description> description(std::int64_t plane) {
    return description_at(position_of(plane));
  }
  /// What an output's file says of a plane. It follows the input's plane that the pixels come from.
  ImageInfo info_of(std::size_t output, PlanePosition position);

  /// Returns one source for each input, of which an `each` input's has only a header. A plane stays
  /// open until another is asked for.
  const Sources& open_inputs(std::int64_t plane) { return open_inputs_at(position_of(plane)); }
  /// Returns the source of each input's store, which for an `each` input is its atlas.
  Sources open_stores(std::int64_t plane);
  std::shared_ptr<const formats::BlockSource> open(const InputLayer& layer, PlanePosition position);
  void close_plane();

  /// The planes of an image with these axes that share a statistic with `position`, in order.
  /// Returns nothing if they differ, so that no one Plan serves them all.
  std::optional<std::vector<PlanePosition>> planes_spanned(PlanePosition position, PlaneSpan over,
                                                           graph::StackAxes axes);

  /// Lets one Plan read all the inputs' planes of a series. Returns false if their images differ.
  /// The constructor calls it for each series whose planes the job takes together.
  bool make_uniform(std::size_t series);

  /// Which of an input's own pages lies at a position.
  std::int64_t page_of(std::size_t input, PlanePosition position) const {
    return pairing_.page_of(input, position);
  }
  /// The latest revision that changed which planes of these inputs are paired.
  Revision pairing_revision() const { return pairing_.revision(); }

  const formats::Driver& driver_of(std::size_t output) const {
    return drivers_.writer_for(job_.outputs[output].path, job_.outputs[output].format.layout);
  }
  /// The keys of an output, with the facts that follow from the inputs.
  OutputFormat format_of(std::size_t output) const;
  /// Every file that the job writes, plane by plane.
  std::vector<std::filesystem::path> output_paths() const;
  /// Spools lie beside the first output, since the temporary folder may be small, or be memory.
  /// Only a job with no local file as its first output uses that folder.
  const std::filesystem::path& spool_folder() const { return spool_folder_.path(); }

  /// What plans and messages call the pixels that are read of an input.
  std::string store_name(std::size_t input) const;
  /// An input's share of the cache of remote files, or 0 if it is local.
  std::int64_t remote_cache_bytes(std::size_t input) const;

  /// Throws ErrorKind::file if an input has been written to since it was opened. Call it after the
  /// last read, and before a result is published.
  void check_inputs_unchanged() const;

 private:
  std::shared_ptr<const Description> description_at(PlanePosition position);
  const Sources& open_inputs_at(PlanePosition position);
  /// The inputs of a plane, and those of their masks that are read.
  std::vector<InputLayer> layers_of(PlanePosition position);
  /// The headers of layers_of().
  std::vector<formats::Header> headers_of(PlanePosition position);
  /// Whether a stage or an output takes several planes of a series together.
  bool joins_planes(std::size_t series);
  void find_result_planes();

  /// Opens an input's plane or its mask, in the blocks that its file has.
  std::shared_ptr<const formats::BlockSource> open_as_stored(const InputLayer& layer,
                                                             PlanePosition position);
  std::shared_ptr<const formats::BlockSource> open_atlas(std::size_t input, PlanePosition position);

  ReadOptions options_for(const job::Input& input) const;
  /// Opens an input again at a reduced level, where its users would all shrink it anyway.
  void choose_levels();

  /// Keeps only the planes that an output array takes.
  void select_planes(const job::Output& output);

  const job::Job& job_;
  EngineCaps caps_;
  formats::DriverTable drivers_;
  CheckedPath spool_folder_;
  std::vector<std::unique_ptr<formats::Dataset>> datasets_;
  /// The files of each `each` input, and its atlas once a stage has laid that out.
  struct OpenCollection {
    std::shared_ptr<const formats::FileSet> files;
    ReadOptions options;
    std::shared_ptr<const AtlasLayout> layout;
    std::shared_ptr<const formats::BlockSource> atlas;
  };
  std::map<std::size_t, OpenCollection> collections_;
  FullSizes full_sizes_;
  std::map<std::size_t, int> chosen_levels_;
  InputPairing pairing_;
  std::vector<PlaneNumbering> output_planes_;
  PlaneNumbering result_planes_;  ///< The positions that any output has.
  PlaneNumbering all_planes_;     ///< The positions that any image has.
  Planes planes_;                 ///< The result's planes, or the part that an output array takes.
  std::vector<bool> reads_across_;  ///< For each series, whether a stage reads along t or z.
  std::vector<bool> is_uniform_;    ///< For each series, whether make_uniform() has succeeded.
  /// The layouts of the uniform series, by series, input, and whether they are of its mask.
  std::map<std::tuple<std::size_t, std::size_t, bool>, formats::CommonLayout> common_layouts_;
  std::int64_t first_plane_ = 0;  ///< An output array may leave out the earlier planes.
  std::vector<PlaneRange> ranges_;

  std::optional<PlanePosition> open_plane_;
  Sources open_inputs_;
  std::map<std::size_t, std::shared_ptr<const formats::BlockSource>> open_masks_;

  std::vector<ImageInfo> described_inputs_;
  std::vector<graph::StackAxes> described_axes_;
  std::shared_ptr<const Description> description_;
};

}  // namespace millrace::plan
