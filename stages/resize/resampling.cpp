#include "stages/resize/resampling.hpp"

#include <algorithm>
#include <memory>

#include "graph/pixel_rules.hpp"
#include "stages/resize/mode.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// OpenCL's longest vector.
constexpr std::int64_t most_lanes = 16;

/// One axis of a resize. Its functions are written for columns, and turned for rows.
class ResizeAxis {
 public:
  ResizeAxis(const std::string& filter, const Resampling& resampling, bool vertical)
      : sampling_(
            std::make_shared<Sampling>(filter, vertical ? resampling.rows : resampling.columns)),
        vertical_(vertical) {}

  /// What `result` reads along this axis.
  Rect region(const Rect& result) const {
    Rect along = turned(result);
    const std::int64_t last = sampling_->first(along.right() - 1);
    along.x = sampling_->first(along.x);
    along.width = last + sampling_->taps() - along.x;
    return turned(along);
  }

  /// The table that kernels/resize.cl describes.
  Operand add_table(Context& context) const {
    const Rect whole{0, 0, sampling_->to_px(), 1 + sampling_->taps()};
    const Table table{[*this](const Rect& rect, std::span<double> values) { fill(rect, values); }};
    return {context.add_table(turned(whole).size(), table), [*this, whole](const Rect& result) {
              return turned({turned(result).x, 0, turned(result).width, whole.height});
            }};
  }

  NodeId add_resample(Context& context, NodeId node) const {
    if (sampling_->changes_nothing()) {
      return node;
    }
    Rect result = turned(Rect::of(context.node(node).size));
    result.width = sampling_->to_px();
    const int bands = context.node(node).bands;
    const Operand window{node, [*this](const Rect& rect) { return with_run_up(region(rect)); }};
    return context.add(turned(result).size(), bands, {window, add_table(context)},
                       {"resize",
                        vertical_ ? "resample_rows" : "resample_columns",
                        {bands, LaunchInt{sampling_->taps()}},
                        static_cast<double>(sampling_->taps()) * (vertical_ ? 3 : 8)});
  }

 private:
  Rect turned(const Rect& rect) const { return vertical_ ? rect.transposed() : rect; }

  /// A vector of columns may start to read when only its last lane is over a sample that counts.
  Rect with_run_up(const Rect& rect) const {
    const std::int64_t run_up_px = vertical_ ? 0 : most_lanes - 1;
    return {rect.x - run_up_px, rect.y, rect.width + run_up_px, rect.height};
  }

  void fill(const Rect& rect, std::span<double> values) const {
    const Rect along = turned(rect);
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
  const Operand window{node, [=](const Rect& rect) { return rows.region(columns.region(rect)); }};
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

}  // namespace millrace::stages
