#include "plan/bound_job.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "formats/array.hpp"
#include "formats/collection/atlas.hpp"
#include "formats/metadata/selection.hpp"
#include "job/paths.hpp"
#include "memory/machine.hpp"
#include "plan/alike_planes.hpp"
#include "plan/input_datasets.hpp"
#include "plan/inputs.hpp"
#include "plan/rings.hpp"
#include "storage/remote_files.hpp"

namespace millrace::plan {
namespace {

/// Lengthens the axes until they cover a series.
void extend(graph::StackAxes& axes, const PlaneSeries& series) {
  for (const char name : {'T', 'Z'}) {
    if (series.axis(name).size > axes.size_along(name)) {
      axes.along(name) = {series.axis(name)};
    }
  }
}

/// A volume of one slice is read like an input, and needs no other plane.
bool reads_other_planes(const graph::Node& node) {
  return node.plane_window() != nullptr &&
         (!node.reads_volume() || node.plane_window()->ring->span > 1);
}

/// Joins series into the planes of a file. It has no series if `like` has none.
Planes joined(std::vector<PlaneSeries> series, const Planes& like) {
  Planes planes{0};
  for (const PlaneSeries& each : series) {
    planes.count += each.count;
  }
  if (!like.series.empty()) {
    planes.series = std::move(series);
  }
  return planes;
}

CheckedPath spool_folder_of(const job::Job& job) {
  if (job.outputs.empty() || job.array_output() != nullptr ||
      is_url(job.outputs.front().path.native())) {
    return {std::filesystem::temp_directory_path(), nullptr};
  }
  const job::Output& output = job.outputs.front();
  std::filesystem::path folder =
      std::filesystem::absolute(output.path_of(job.numbers_of(PlaneNumbering(), 0))).parent_path();
  // Only a folder that exists can be checked, and the output's may have yet to be made.
  while (output.sandbox && !job::is_folder(folder)) {
    folder = folder.parent_path();
  }
  return {folder, output.sandbox.get()};
}

/// Adds a driver for an output that goes to the caller.
formats::DriverTable drivers_for(const job::Job& job, const formats::DriverTable& drivers) {
  const job::ArrayRegion* region = job.array_output();
  if (region == nullptr) {
    return drivers;
  }
  return drivers.with(region->tiles ? formats::tiles_driver(*region->tiles)
                                    : formats::array_driver(region->array));
}

/// The last level that is at most `factor` times smaller than the image along each axis.
int smallest_level_within(const formats::Header& header, double factor) {
  const auto is_within = [&](Size level) {
    const auto reaches = [&](std::int64_t side_px, std::int64_t full_px) {
      return static_cast<double>(side_px) >= std::floor(static_cast<double>(full_px) / factor);
    };
    return reaches(level.width, header.info.size.width) &&
           reaches(level.height, header.info.size.height);
  };
  const auto end = std::ranges::find_if_not(header.levels, is_within);
  return std::max(static_cast<int>(end - header.levels.begin()) - 1, 0);
}

bool has_same_samples(const ImageInfo& level, const ImageInfo& full) {
  const auto traits_of = [](const ImageInfo& info) {
    return std::tie(info.bands, info.type, info.colour, info.alpha, info.masked, info.kind);
  };
  return traits_of(level) == traits_of(full) && is_same_nodata(level.nodata, full.nodata);
}

Description describe_outputs(const job::Job& job, const std::vector<ImageInfo>& inputs,
                             const formats::DriverTable& drivers, const FullSizes& full_sizes,
                             const std::vector<graph::StackAxes>& axes) {
  Description description = describe(job, inputs, drivers, full_sizes, axes);
  for (std::size_t index = 0; index < job.outputs.size(); ++index) {
    const job::Output& output = job.outputs[index];
    ImageInfo& stored = description.outputs[index];
    formats::keep_only(stored.metadata, output.metadata);
    declare_scaling(output.scaling, output.place, stored);
    name_bands(output.band_names, output.place, stored);
  }
  return description;
}

}  // namespace

BoundJob::BoundJob(const job::Job& job, const EngineCaps& caps, const formats::DriverTable& drivers)
    : job_(job),
      caps_(caps),
      drivers_(drivers_for(job, drivers)),
      spool_folder_(spool_folder_of(job)) {
  for (const job::Input& input : job.inputs) {
    const ReadOptions options = options_for(input);
    if (input.remote_files) {
      input.remote_files->cache().set_capacity(
          storage::RemoteFiles::cache_bytes_for(options.host_budget_bytes));
    }
    if (input.is_collection()) {
      const OpenCollection& opened =
          collections_[datasets_.size()] = {open_file_set(input, options, drivers), options};
      datasets_.push_back(formats::as_dataset(opened.files));
      continue;
    }
    datasets_.push_back(open_input(input, options, drivers));
    const Planes& planes = datasets_.back()->planes();
    if (input.page && *input.page >= planes.count) {
      fail(ErrorKind::job, "{}: page is {}, but the last plane of {} is {}, counted from 0",
           input.place, *input.page, input.shown_path(), planes.count - 1);
    }
  }

  pairing_ = InputPairing(job.inputs, datasets_);
  const std::optional<std::string>& unpaired = pairing_.mismatch();
  try {
    choose_levels();
    find_result_planes();
  } catch (const Error& error) {
    if (!unpaired || error.kind() != ErrorKind::job) {
      throw;
    }
    fail(ErrorKind::job, "{}; {}", error.what(), *unpaired);
  }
  if (unpaired && (reads_across_.size() > 1 || !reads_across_.front())) {
    fail(ErrorKind::job, "{}", *unpaired);
  }
  is_uniform_.resize(pairing_.numbering().series().size());
  for (std::size_t series = 0; series < is_uniform_.size(); ++series) {
    if (joins_planes(series)) {
      make_uniform(series);
    }
  }
  if (job.array_output() != nullptr && job.array_output()->array.data != nullptr) {
    select_planes(job.outputs.front());
  }
}

void BoundJob::find_result_planes() {
  std::vector<PlaneSeries> results = pairing_.numbering().series();
  std::vector<PlaneSeries> extents = results;
  std::vector outputs(job_.outputs.size(), results);
  reads_across_.resize(results.size());
  for (std::size_t series = 0; series < results.size() && !job_.stages.empty(); ++series) {
    const std::shared_ptr<const Description> described = description_at({series});
    reads_across_[series] = std::ranges::any_of(described->graph, reads_other_planes);
    if (!reads_across_[series]) {
      continue;
    }
    const PlaneSeries& input = pairing_.numbering().series()[series];
    graph::StackAxes longest;
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const graph::Node& result = described->graph[described->writes[output].node];
      outputs[output][series] = planes_along(result.axes, input, true);
      extend(longest, outputs[output][series]);
    }
    results[series] = planes_along(longest, input, false);
    for (const graph::Node& node : described->graph) {
      extend(longest, planes_along(node.axes, input, false));
    }
    extents[series] = planes_along(longest, input, false);
  }
  const Planes& like = pairing_.numbering().planes();
  for (std::vector<PlaneSeries>& series : outputs) {
    output_planes_.emplace_back(joined(std::move(series), like));
  }
  result_planes_ = PlaneNumbering(joined(std::move(results), like));
  all_planes_ = PlaneNumbering(joined(std::move(extents), like));
  planes_ = result_planes_.planes();
}

ReadOptions BoundJob::options_for(const job::Input& input) const {
  ReadOptions options = input.reading;
  options.spool_folder = spool_folder();
  options.host_budget_bytes = host_budget_bytes(job_.resources, caps_);
  options.threads = std::max(job_.resources.threads.value_or(memory::usable_cores()) /
                                 static_cast<int>(job_.inputs.size()),
                             1);
  return options;
}

void BoundJob::choose_levels() {
  const auto has_levels = [](const auto& source) { return source->header().has_averaged_levels; };
  if (pairing_.numbering().planes().count > 1 || job_.stages.empty() ||
      std::ranges::none_of(open_inputs_at({}), has_levels)) {
    return;
  }
  const Sources full = open_inputs_at({});
  const std::shared_ptr<const Description> described = description_at({});
  for (const auto& [index, factor] : described->tolerated_shrinking) {
    const job::Input& input = job_.inputs[index];
    const formats::Header& header = full[index]->header();
    ReadOptions options = options_for(input);
    options.level = smallest_level_within(header, factor);
    // These keys describe the image in a way that its levels know nothing of.
    const bool is_redefined = input.transform || input.nodata.given || input.ignores_alpha;
    if (!header.has_averaged_levels || is_redefined || input.has_level_key || input.is_each ||
        options.level == 0) {
      continue;
    }
    std::unique_ptr<formats::Dataset> reduced = open_input(input, options, drivers_);
    if (has_same_samples(reduced->open_plane(page_of(index, {}))->header().info, header.info)) {
      close_plane();
      datasets_[index] = std::move(reduced);
      full_sizes_[index] = header.info.size;
      chosen_levels_[index] = options.level;
    }
  }
}

std::string BoundJob::store_name(std::size_t input) const {
  const std::string path = job_.inputs[input].shown_path();
  return chosen_levels_.contains(input)
             ? fmt::format("level {} of {}", chosen_levels_.at(input), path)
             : path;
}

std::int64_t BoundJob::remote_cache_bytes(std::size_t input) const {
  const auto is_remote = [](const job::Input& each) {
    return is_url(each.path.native()) || storage::count_urls(each.files) > 0;
  };
  return is_remote(job_.inputs[input])
             ? storage::RemoteFiles::cache_bytes_for(host_budget_bytes(job_.resources, caps_)) /
                   std::ranges::count_if(job_.inputs, is_remote)
             : 0;
}

void BoundJob::select_planes(const job::Output& output) {
  const std::int64_t count = output.region->array.shape.planes;
  first_plane_ = output.region->offset.plane;
  if (first_plane_ + count > planes_.count) {
    fail(ErrorKind::job,
         "{}: it ends at plane {}, but the result's last plane is {}, counted from 0",
         output.path.string(), first_plane_ + count - 1, planes_.count - 1);
  }
  if (count < planes_.count) {
    planes_ = {count};
  }
}

const std::vector<PlaneRange>& BoundJob::plane_ranges() {
  if (!ranges_.empty()) {
    return ranges_;
  }
  std::vector<PlaneRange> ranges;
  std::vector<formats::Header> previous;
  for (std::int64_t plane = 0; plane < planes_.count; ++plane) {
    const PlanePosition position = position_of(plane);
    const bool reads_across = reads_across_[position.series];
    std::vector<formats::Header> headers = reads_across ? previous : headers_of(position);
    if (plane > 0 && position_of(plane - 1).series == position.series &&
        (reads_across || std::ranges::equal(headers, previous, is_planned_alike))) {
      ++ranges.back().count;
    } else {
      ranges.push_back({plane});
      previous = std::move(headers);
    }
    if (const PlaneSeries& series = result_planes_.series()[position.series];
        ranges.back().count == series.count) {
      ranges.back().axes = series.axes;
    }
  }
  ranges_ = std::move(ranges);
  return ranges_;
}

std::int64_t BoundJob::most_planes(const PlaneRange& range) const {
  const std::size_t series = position_of(range.first).series;
  return reads_across_[series] ? all_planes_.series()[series].count : range.count;
}

bool BoundJob::covers(const PlaneRange& range, PlanePosition position) const {
  if (reads_across_[position.series]) {
    return true;
  }
  const std::int64_t plane = result_planes_.number_of(position) - first_plane_;
  return plane >= range.first && plane < range.first + range.count;
}

bool BoundJob::joins_planes(std::size_t series) {
  const PlaneSeries& planes = pairing_.numbering().series()[series];
  const auto has_deep_chunks = [](const job::Output& output) { return output.format.tile_z > 1; };
  const auto spans_planes = [&](const graph::Node& node) {
    const PlaneSpan over = node.routine() != nullptr ? node.routine()->counters.over : PlaneSpan{};
    return over.along_t || (planes.axes.empty() ? over.across_pages : over.along_z);
  };
  return planes.count > 1 &&
         (reads_across_[series] || std::ranges::any_of(job_.outputs, has_deep_chunks) ||
          (!job_.stages.empty() &&
           std::ranges::any_of(description_at({series})->graph, spans_planes)));
}

bool BoundJob::make_uniform(std::size_t series) {
  const PlaneSeries& planes = all_planes_.series()[series];
  const std::vector<InputLayer> layers = layers_of({series});
  const std::vector<formats::Header> first = headers_of({series});
  std::vector<formats::CommonLayout> layouts(layers.size());
  for (std::int64_t index = 0; index < planes.count; ++index) {
    const PlanePosition position = planes.position_of(index, series);
    const std::vector<formats::Header> headers = headers_of(position);
    if (!std::ranges::equal(headers, first, is_stacked_alike)) {
      if (reads_across_[series]) {
        const auto differing = std::ranges::mismatch(headers, first, is_stacked_alike).in2;
        const std::size_t input =
            layers[std::min<std::size_t>(differing - first.begin(), layers.size() - 1)].input;
        fail(ErrorKind::job,
             "{}: a stage reads along t or z, but planes {} and {} differ in their size, type, "
             "colours, nodata or place",
             job_.inputs[input].shown_path(), page_of(input, {series}), page_of(input, position));
      }
      return false;
    }
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      layouts[layer].add(headers[layer]);
    }
  }
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    common_layouts_[{series, layers[layer].input, layers[layer].is_mask}] = layouts[layer];
  }
  is_uniform_[series] = true;
  return true;
}

std::optional<std::vector<PlanePosition>> BoundJob::planes_spanned(PlanePosition position,
                                                                   PlaneSpan over,
                                                                   graph::StackAxes axes) {
  const PlaneSeries& input = pairing_.numbering().series()[position.series];
  const bool spans_z = input.axes.empty() ? over.across_pages : over.along_z;
  axes.t = over.along_t ? axes.t : std::nullopt;
  axes.z = spans_z ? axes.z : std::nullopt;
  const PlaneSeries spanned = planes_along(axes, input, false);
  std::vector<PlanePosition> positions;
  for (std::int64_t index = 0; index < spanned.count; ++index) {
    const PlanePosition own = spanned.position_of(index);
    positions.push_back(
        {position.series, axes.t ? own.t : position.t, axes.z ? own.z : position.z});
  }
  return positions.size() == 1 || is_uniform_[position.series] ? std::optional(positions)
                                                               : std::nullopt;
}

std::vector<InputLayer> BoundJob::layers_of(PlanePosition position) {
  std::vector<InputLayer> layers;
  for (std::size_t input = 0; input < datasets_.size(); ++input) {
    layers.push_back({input});
    // `nodata: none` leaves a mask unread.
    const job::NodataChoice& nodata = job_.inputs[input].nodata;
    if (open_inputs_at(position)[input]->header().info.masked && (!nodata.given || nodata.value)) {
      layers.push_back({input, true});
    }
  }
  return layers;
}

std::vector<formats::Header> BoundJob::headers_of(PlanePosition position) {
  std::vector<formats::Header> headers;
  for (const InputLayer& layer : layers_of(position)) {
    const bool is_atlas = collections_.contains(layer.input) && !layer.is_mask;
    headers.push_back(
        (is_atlas ? open_inputs_at(position)[layer.input] : open(layer, position))->header());
  }
  return headers;
}

std::shared_ptr<const Description> BoundJob::description_at(PlanePosition position) {
  std::vector<ImageInfo> inputs;
  for (const auto& source : open_inputs_at(position)) {
    inputs.push_back(source->header().info);
  }
  std::vector<graph::StackAxes> axes = pairing_.axes_of_inputs(position.series);
  if (!description_ || axes != described_axes_ ||
      !std::ranges::equal(inputs, described_inputs_, is_same_info)) {
    description_ = std::make_shared<const Description>(
        describe_outputs(job_, inputs, drivers_, full_sizes_, axes));
    described_inputs_ = std::move(inputs);
    described_axes_ = std::move(axes);
  }
  return description_;
}

ImageInfo BoundJob::info_of(std::size_t output, PlanePosition position) {
  if (reads_across_[position.series]) {
    const auto described =
        description_ && described_axes_ == pairing_.axes_of_inputs(position.series)
            ? description_
            : description_at(position);
    const graph::StackAxes& axes = described->graph[described->writes[output].node].axes;
    for (const char name : {'T', 'Z'}) {
      const std::optional<std::int64_t> first = axes.along(name).value_or(graph::NodeAxis()).first;
      position = position.with(name, first ? *first + position.along(name) : 0);
    }
  }
  return description_at(position)->outputs[output];
}

const BoundJob::Sources& BoundJob::open_inputs_at(PlanePosition position) {
  if (open_plane_ != position) {
    close_plane();
    for (std::size_t index = 0; index < datasets_.size(); ++index) {
      open_inputs_.push_back(datasets_[index]->open_plane(page_of(index, position)));
    }
    open_plane_ = position;
  }
  return open_inputs_;
}

std::shared_ptr<const formats::BlockSource> BoundJob::open(const InputLayer& layer,
                                                           PlanePosition position) {
  if (collections_.contains(layer.input)) {
    return open_atlas(layer.input, position);
  }
  std::shared_ptr<const formats::BlockSource> stored = open_as_stored(layer, position);
  const auto common = common_layouts_.find({position.series, layer.input, layer.is_mask});
  return common == common_layouts_.end() ? stored
                                         : common->second.apply(std::move(stored), spool_folder());
}

std::shared_ptr<const formats::BlockSource> BoundJob::open_as_stored(const InputLayer& layer,
                                                                     PlanePosition position) {
  const auto& pixels = open_inputs_at(position).at(layer.input);
  if (!layer.is_mask) {
    return pixels;
  }
  auto& mask = open_masks_[layer.input];
  if (!mask) {
    mask = pixels->open_mask();
  }
  return mask;
}

BoundJob::Sources BoundJob::open_stores(std::int64_t plane) {
  Sources sources;
  for (std::size_t input = 0; input < datasets_.size(); ++input) {
    sources.push_back(open({input}, position_of(plane)));
  }
  return sources;
}

std::shared_ptr<const formats::BlockSource> BoundJob::open_atlas(std::size_t input,
                                                                 PlanePosition position) {
  OpenCollection& collection = collections_.at(input);
  const std::shared_ptr<const Description> described = description_at(position);
  for (const graph::Node& node : described->graph) {
    const auto* read = std::get_if<graph::Read>(&node.operation);
    if (read != nullptr && read->atlas && read->store == input &&
        read->atlas != collection.layout) {
      collection.layout = read->atlas;
      collection.atlas = formats::open_atlas(collection.files, read->atlas, collection.options);
    }
  }
  return collection.atlas ? collection.atlas : open_inputs_at(position).at(input);
}

void BoundJob::close_plane() {
  open_plane_.reset();
  open_inputs_.clear();
  open_masks_.clear();
}

std::optional<FilePlane> BoundJob::file_plane(std::size_t output, std::int64_t plane) const {
  const PlaneNumbering& own = output_planes_[output];
  const PlanePosition position = position_of(plane);
  if (planes_.count < result_planes_.planes().count) {
    return FilePlane{.series = {planes_.count}, .index = plane};
  }
  if (!own.contains(position)) {
    return std::nullopt;
  }
  const PlaneSeries held = job_.outputs[output].in_one_file(own.series()[position.series]);
  return FilePlane{job_.numbers_of(own, own.number_of(position)), held, held.index_of(position)};
}

OutputFormat BoundJob::format_of(std::size_t output) const {
  OutputFormat format = job_.outputs[output].format;
  const job::Output& keys = job_.outputs[output];
  const auto is_stack = [&](const PlaneSeries& series) {
    return keys.in_one_file(series).count > 1;
  };
  format.is_stack = keys.is_split() ? std::ranges::any_of(output_planes_[output].series(), is_stack)
                                    : std::min(planes_.count, planes_of(output).count) > 1;
  format.is_one_array =
      !format.is_stack || (output_planes_[output].series().size() == 1 &&
                           std::ranges::none_of(job_.inputs, &job::Input::is_each));
  return format;
}

std::vector<std::filesystem::path> BoundJob::output_paths() const {
  std::multimap<std::int64_t, std::filesystem::path> by_page;
  for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
    for (const job::PlaneNumbers& file : job_.files_of(job_.outputs[index], planes_of(index))) {
      by_page.emplace(file.page, job_.outputs[index].path_of(file));
    }
  }
  const auto paths = std::views::values(by_page);
  return {paths.begin(), paths.end()};
}

void BoundJob::check_inputs_unchanged() const {
  std::ranges::for_each(datasets_, &formats::Dataset::check_unchanged);
}

}  // namespace millrace::plan
