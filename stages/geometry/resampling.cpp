#include "stages/geometry/resampling.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numbers>
#include <span>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "graph/context.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/stacks/depth_filters.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Which samples of one axis each result of a resize reads, and with what weights. The arithmetic
/// is in doubles on the host, so that samples on a filter's very edge fall as they do in Pillow.
class Sampling {
 public:
  Sampling(std::string_view filter, const SampledAxis& axis);

  bool changes_nothing() const { return changes_nothing_; }
  std::int64_t to_px() const { return to_px_; }
  /// The number of consecutive samples that every result reads, all inside the image.
  std::int64_t taps() const { return taps_; }
  /// The first sample that a result reads. It never falls as `index` rises.
  std::int64_t first(std::int64_t index) const;
  /// Fills `taps()` weights, which add up to 1.
  void weights(std::int64_t index, std::span<double> out) const;

 private:
  double centre(std::int64_t index) const;
  std::int64_t bound(double position) const;

  double (*shape_)(double) = nullptr;  ///< Null for `nearest`.
  std::int64_t from_px_;
  std::int64_t to_px_;
  bool changes_nothing_;
  double start_px_;
  double step_;
  double stretch_;
  double reach_ = 0;
  std::int64_t taps_ = 1;
  std::vector<double> nearest_checkpoints_;
};

double box_shape(double x) {
  return x > -0.5 && x <= 0.5 ? 1 : 0;
}

double linear_shape(double x) {
  return std::max(0.0, 1 - std::abs(x));
}

/// Catmull-Rom.
double cubic_shape(double x) {
  x = std::abs(x);
  if (x < 1) {
    return (1.5 * x - 2.5) * x * x + 1;
  }
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double lanczos3_shape(double x) {
  return std::abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0;
}

struct Filter {
  std::string_view name;
  double (*shape)(double);
  double support;
};

constexpr std::array<Filter, 4> filters{{{"box", box_shape, 0.5},
                                         {"linear", linear_shape, 1},
                                         {"cubic", cubic_shape, 2},
                                         {"lanczos3", lanczos3_shape, 3}}};

/// Pillow reaches each position of `nearest` by repeated addition, whose rounding decides between
/// two equally near samples. One sum is kept for every this many results, so that any position can
/// be reproduced quickly.
constexpr std::int64_t checkpoint_spacing = 32;

Sampling::Sampling(std::string_view filter, const SampledAxis& axis)
    : from_px_(axis.from_px),
      to_px_(axis.to_px),
      changes_nothing_(axis.changes_nothing()),
      start_px_(axis.start_px),
      step_(axis.length_px / static_cast<double>(axis.to_px)),
      stretch_(std::max(step_, 1.0)) {
  const auto* found = std::ranges::find(filters, filter, &Filter::name);
  if (found != filters.end()) {
    shape_ = found->shape;
    reach_ = found->support * stretch_;
    taps_ = std::min(from_px_, static_cast<std::int64_t>(2 * reach_ + 1e-6) + 1);
    return;
  }
  double position = start_px_ + step_ / 2;
  for (std::int64_t index = 0; index < to_px_; ++index) {
    if (index % checkpoint_spacing == 0) {
      nearest_checkpoints_.push_back(position);
    }
    position += step_;
  }
}

double Sampling::centre(std::int64_t index) const {
  return start_px_ + (static_cast<double>(index) + 0.5) * step_;
}

std::int64_t Sampling::bound(double position) const {
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(std::floor(position + 0.5)), 0,
                                  from_px_);
}

std::int64_t Sampling::first(std::int64_t index) const {
  if (shape_ != nullptr) {
    return std::min(bound(centre(index) - reach_), from_px_ - taps_);
  }
  double position = nearest_checkpoints_.at(index / checkpoint_spacing);
  for (std::int64_t added = 0; added < index % checkpoint_spacing; ++added) {
    position += step_;
  }
  return std::min(static_cast<std::int64_t>(position), from_px_ - 1);
}

void Sampling::weights(std::int64_t index, std::span<double> out) const {
  if (shape_ == nullptr) {
    out[0] = 1;
    return;
  }
  const double middle = centre(index);
  const std::int64_t start = first(index);
  const double narrowing = 1 / stretch_;
  std::ranges::fill(out, 0);
  double total = 0;
  for (std::int64_t at = bound(middle - reach_); at < bound(middle + reach_); ++at) {
    out[at - start] = shape_((static_cast<double>(at) - middle + 0.5) * narrowing);
    total += out[at - start];
  }
  if (total == 0) {
    // Rounding has put the box's one sample just outside it.
    out[0] = total = 1;
  }
  for (double& weight : out) {
    weight /= total;
  }
}

/// The kernel keeps each sample's index in a float, which limits their count.
constexpr std::int64_t most_mode_samples = std::int64_t{1} << 24;

/// The samples of one axis that each result covers, as in kernels/geometry/mode.cl.
struct ModeAxis {
  std::int64_t from_px = 0;
  std::int64_t to_px = 0;

  std::int64_t first(std::int64_t index) const {
    return (2 * index * from_px + std::min(from_px, to_px)) / (2 * to_px);
  }
  std::int64_t end(std::int64_t index) const {
    return to_px < from_px ? first(index + 1) : first(index) + 1;
  }
  std::int64_t most_samples() const { return divide_up(from_px, to_px); }
};

/// Resamples the whole image to `size`. Each result is the commonest of the valid samples whose
/// centres it covers; ties go to the smallest. The caller must update the result's size and
/// georeferencing.
Image add_mode_resampled(Context& context, const Image& image, Size size) {
  const ModeAxis columns{image.info.size.width, size.width};
  const ModeAxis rows{image.info.size.height, size.height};
  const std::int64_t samples = columns.most_samples() * rows.most_samples();
  if (samples > most_mode_samples) {
    fail(ErrorKind::job,
         "each pixel would be the mode of {} samples, and the limit is {}; shrink in two steps",
         samples, most_mode_samples);
  }
  const auto window = [=](const Rect& result) {
    const std::int64_t left = columns.first(result.x);
    const std::int64_t top = rows.first(result.y);
    return Rect{left, top, columns.end(result.right() - 1) - left,
                rows.end(result.bottom() - 1) - top};
  };
  // The size of scratch is compiled in, so rounding it up lets similar scales share a program.
  const std::uint64_t capacity = std::bit_ceil(static_cast<std::uint64_t>(samples));
  const Call call{
      .file = "mode",
      .function = "resample_by_mode",
      .arguments = {image.info.bands, LaunchInt{columns.from_px}, LaunchInt{rows.from_px},
                    LaunchInt{size.width}, LaunchInt{size.height}},
      .cost = 40.0 * static_cast<double>(capacity * std::bit_width(capacity)),
      .only_moves = true,
      .routine = Routine{.scratch_floats = static_cast<std::int64_t>(capacity)}};
  Image result = image;
  result.node =
      context.add(size, image.info.bands, {{clear_to_nodata(context, image).node, window}}, call);
  if (image.info.alpha) {
    result.node = add_nodata_to_clear(context, result);
  }
  return result;
}

/// OpenCL's longest vector.
constexpr std::int64_t most_lanes = 16;

/// One axis of a resize. Its functions are written for columns, and transposed for rows.
class ResizeAxis {
 public:
  ResizeAxis(const std::string& filter, const Resampling& resampling, bool vertical)
      : sampling_(
            std::make_shared<Sampling>(filter, vertical ? resampling.rows : resampling.columns)),
        vertical_(vertical) {}

  /// Returns the rectangle that `result` reads along this axis.
  Rect region(const Rect& result) const {
    Rect along = as_columns(result);
    const std::int64_t last = sampling_->first(along.right() - 1);
    along.x = sampling_->first(along.x);
    along.width = last + sampling_->taps() - along.x;
    return as_columns(along);
  }

  /// Adds the table of weights that kernels/geometry/resize.cl describes.
  Operand add_table(Context& context) const {
    const Rect whole{0, 0, sampling_->to_px(), 1 + sampling_->taps()};
    const Table table{[*this](const Rect& rect, std::span<double> values) { fill(rect, values); }};
    return {context.add_table(as_columns(whole).size(), table), [*this, whole](const Rect& result) {
              return as_columns({as_columns(result).x, 0, as_columns(result).width, whole.height});
            }};
  }

  NodeId add_resample(Context& context, NodeId node) const {
    if (sampling_->changes_nothing()) {
      return node;
    }
    Rect result = as_columns(Rect::of(context.node(node).size));
    result.width = sampling_->to_px();
    const int bands = context.node(node).bands;
    const Operand window{.node = node,
                         .window = [*this](const Rect& rect) { return with_run_up(region(rect)); },
                         .format = vertical_ ? BufferFormat::stored : BufferFormat::reals};
    const Call call{.file = "resize",
                    .function = vertical_ ? "resample_rows" : "resample_columns",
                    .arguments = {bands, LaunchInt{sampling_->taps()}},
                    .cost = static_cast<double>(sampling_->taps()) * (vertical_ ? 3 : 8),
                    .shares_columns = !vertical_};
    return context.add(as_columns(result).size(), bands, {window, add_table(context)}, call);
  }

 private:
  Rect as_columns(const Rect& rect) const { return vertical_ ? rect.transposed() : rect; }

  /// Extends a rectangle to the left, because a vector starts to read when only its last lane is
  /// over a needed sample.
  Rect with_run_up(const Rect& rect) const {
    const std::int64_t run_up_px = vertical_ ? 0 : most_lanes - 1;
    return {rect.x - run_up_px, rect.y, rect.width + run_up_px, rect.height};
  }

  void fill(const Rect& rect, std::span<double> values) const {
    const Rect along = as_columns(rect);
    const std::int64_t entry_step = vertical_ ? rect.width : 1;
    const std::int64_t tap_step = vertical_ ? 1 : rect.width;
    std::vector<double> entry(along.height);
    for (std::int64_t index = 0; index < along.width; ++index) {
      const std::int64_t at = along.x + index;
      const std::int64_t first = sampling_->first(at);
      const std::span<double> weights = std::span(entry).subspan(1);
      entry[0] = static_cast<double>(first);
      sampling_->weights(at, weights);
      if (!vertical_) {
        const std::int64_t taps = sampling_->taps();
        std::ranges::rotate(weights, weights.begin() + ((at - first) % taps + taps) % taps);
      }
      for (std::int64_t tap = 0; tap < along.height; ++tap) {
        values[index * entry_step + tap * tap_step] = entry[tap];
      }
    }
  }

  std::shared_ptr<const Sampling> sampling_;
  bool vertical_;
};

NodeId add_nearest(Context& context, NodeId node, const Resampling& resampling) {
  const ResizeAxis columns("nearest", resampling, false);
  const ResizeAxis rows("nearest", resampling, true);
  const int bands = context.node(node).bands;
  const Operand window{
      .node = node,
      .window = [=](const Rect& rect) { return rows.region(columns.region(rect)); },
      .format = BufferFormat::stored};
  return context.add(resampling.size(), bands,
                     {window, columns.add_table(context), rows.add_table(context)},
                     {"resize", "resample_nearest", {bands}, 10, {}, true});
}

NodeId add_filtered(Context& context, const Image& input, const std::string& filter,
                    const Resampling& resampling) {
  ResizeAxis first(filter, resampling, false);
  ResizeAxis second(filter, resampling, true);
  // Columns take more work, so resample them while there are fewer rows.
  if (resampling.rows.to_px < resampling.rows.from_px) {
    std::swap(first, second);
  }
  const Average resize{
      .apply =
          [&](NodeId node, Edge) {
            return second.add_resample(context, first.add_resample(context, node));
          },
      .centre = [&](NodeId node) { return add_nearest(context, node, resampling); }};
  return add_average(context, input, {}, resize);
}

}  // namespace

Resampling Resampling::of_whole(Size from, Size to) {
  return {{from.width, to.width, 0, static_cast<double>(from.width)},
          {from.height, to.height, 0, static_cast<double>(from.height)}};
}

Image add_resampled(Context& context, const Image& image, const std::string& filter,
                    const Resampling& resampling) {
  if (resampling.columns.changes_nothing() && resampling.rows.changes_nothing()) {
    return image;
  }
  const bool shrinks = resampling.columns.to_px < resampling.columns.from_px ||
                       resampling.rows.to_px < resampling.rows.from_px;
  if (filter == "mode" && shrinks) {
    return add_mode_resampled(context, image, resampling.size());
  }
  if (filter != "nearest" && filter != "mode") {
    return image.filtered_by(add_filtered(context, image, filter, resampling));
  }
  Image result = image;
  result.node = add_nearest(context, image.node, resampling);
  return result;
}

Image add_resampled_in_depth(Context& context, const Image& image, const std::string& filter,
                             std::int64_t depth) {
  NodeAxis axis = axis_of(context, image.node, 'Z');
  const std::int64_t from = axis.axis.size;
  if (depth == from) {
    return image;
  }
  if (filter == "mode" && depth < from) {
    fail(ErrorKind::job, "mode works within a plane, so it cannot shrink z; use filter: nearest");
  }
  const SampledAxis sampled{from, depth, 0, static_cast<double>(from)};
  const auto nearest = std::make_shared<const Sampling>("nearest", sampled);
  const bool blends = filter != "nearest" && filter != "mode";
  const auto sampling = blends ? std::make_shared<const Sampling>(filter, sampled) : nullptr;
  const auto taps = [=](std::int64_t position) {
    Taps all{nearest->first(position)};
    std::vector<double> weights(blends ? sampling->taps() : 0);
    if (blends) {
      sampling->weights(position, weights);
    }
    for (std::int64_t tap = 0; tap < std::ssize(weights); ++tap) {
      if (weights[tap] != 0) {
        all.list.push_back({sampling->first(position) + tap, weights[tap]});
      }
    }
    return all;
  };
  axis.first.reset();
  axis.axis.size = depth;
  if (axis.axis.step) {
    *axis.axis.step *= static_cast<double>(from) / static_cast<double>(depth);
  }
  const std::int64_t most_taps = blends ? sampling->taps() : 0;
  // Rounding may put the nearest plane just beside those of a box.
  const PlaneReading reading{'Z', most_taps, most_taps + 1, taps, axis};
  if (blends) {
    return image.filtered_by(
        add_average_in_depth(context, image, {}, reading, [](NodeId node, Edge) { return node; }));
  }
  Image result = image;
  const PlaneOperands planes = add_plane_window(context, image.node, reading);
  result.node = add_centre_plane(context, planes, context.type_of(image.node));
  return result;
}

}  // namespace millrace::stages
