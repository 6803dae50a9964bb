#include "stages/resize/mode.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/error.hpp"
#include "graph/clear_pixels.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The kernel keeps each sample's number in a float.
constexpr std::int64_t most_mode_samples = std::int64_t{1} << 24;

/// The samples of one axis that each result covers, as in kernels/mode.cl.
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

}  // namespace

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

}  // namespace millrace::stages
