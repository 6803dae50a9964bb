#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/geometry/reorient.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// A rotation by any angle, in the fixed-point arithmetic of kernels/geometry/rotate.cl.
class Rotation {
 public:
  Rotation(double degrees, Size from) : from_(from) {
    const double radians = degrees * std::numbers::pi / 180;
    across_ = {std::cos(radians), -std::sin(radians)};
    cosine_ = std::llround(std::ldexp(across_.x, place_bits - 1));
    sine_ = std::llround(std::ldexp(-across_.y, place_bits - 1));
    const auto extent = [&](std::int64_t along_px, std::int64_t other_px) {
      return std::llround(std::abs(across_.x) * static_cast<double>(along_px) +
                          std::abs(across_.y) * static_cast<double>(other_px));
    };
    to_ = {extent(from.width, from.height), extent(from.height, from.width)};
  }

  ImageInfo described(const ImageInfo& info) const { return rotated(info, to_, across_); }

  NodeId add(Context& context, NodeId node, bool interpolates, bool corners_are_missing) const {
    constexpr std::int64_t part = 65536;
    const int bands = context.node(node).bands;
    const Operand window{.node = node,
                         .window = [*this](const Rect& rect) { return region(rect); },
                         .order = Order::none,
                         .format = BufferFormat::stored};
    Call call{"rotate",
              "rotate_freely",
              {bands, int{interpolates}, int{corners_are_missing}, LaunchInt{cosine_ / part},
               LaunchInt{cosine_ % part}, LaunchInt{sine_ / part}, LaunchInt{sine_ % part},
               LaunchInt{from_.width}, LaunchInt{from_.height}, LaunchInt{to_.width},
               LaunchInt{to_.height}},
              200};
    call.marks_missing = corners_are_missing;
    if (!interpolates) {
      call.type = context.type_of(node);
    }
    return context.add(to_, bands, {window}, call);
  }

 private:
  static constexpr int place_bits = 37;

  /// The four samples around the source of one pixel, or the nearest ones that the image has.
  Rect samples_around(std::int64_t x, std::int64_t y) const {
    const std::int64_t across = 2 * x - (to_.width - 1);
    const std::int64_t down = 2 * y - (to_.height - 1);
    const auto first = [](std::int64_t from_centre, std::int64_t size_px) {
      const std::int64_t index = (from_centre + ((size_px - 1) << (place_bits - 1))) >> place_bits;
      return std::clamp<std::int64_t>(index, 0, size_px - 1);
    };
    return intersection({first(across * cosine_ + down * sine_, from_.width),
                         first(down * cosine_ - across * sine_, from_.height), 2, 2},
                        Rect::of(from_));
  }

  Rect region(const Rect& result) const {
    const auto of_row = [&](std::int64_t y) {
      return bounding(samples_around(result.x, y), samples_around(result.right() - 1, y));
    };
    return bounding(of_row(result.y), of_row(result.bottom() - 1));
  }

  Size from_;
  Size to_;
  Point across_;
  std::int64_t cosine_ = 0;
  std::int64_t sine_ = 0;
};

Image rotate_by_nearest(Context& context, const Rotation& rotation) {
  Image result = context.input();
  // Filling the corners of labels with 0 would invent a class.
  const bool corners_are_missing =
      result.info.nodata || result.info.masked || result.info.kind == ImageKind::labels;
  result.node = rotation.add(context, result.node, false, corners_are_missing);
  if (corners_are_missing) {
    record_missing_pixels(context, result);
  }
  return result;
}

Image rotate_bilinearly(Context& context, const Rotation& rotation) {
  const Image& input = context.input();
  const bool has_nodata = input.info.nodata || input.info.masked;
  const bool corners_are_missing = has_nodata || has_alpha_mask(input.info);
  const Average bilinear{
      .apply = [&](NodeId node, Edge) { return rotation.add(context, node, true, false); },
      .centre =
          [&](NodeId node) { return rotation.add(context, node, false, corners_are_missing); }};
  Image result = input.filtered_by(add_average(context, input, {}, bilinear));
  if (has_nodata && input.info.alpha) {
    context.mark_revised();
    result.node = add_nodata_to_clear(context, result);
  }
  return result;
}

Image rotate_freely(Context& context, double degrees) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  const Rotation rotation(degrees, input.info.size);
  const bool is_nearest = arguments.has("filter") ? arguments.text("filter") == "nearest"
                                                  : input.info.kind == ImageKind::labels;
  if (is_nearest) {
    context.mark_revised();
  }
  Image result =
      is_nearest ? rotate_by_nearest(context, rotation) : rotate_bilinearly(context, rotation);
  if (input.info.metadata.georeferencing.rpc) {
    context.warn("an RPC can follow only quarter turns, so the result has none");
  }
  result.info = rotation.described(result.info);
  return result;
}

Image build_rotate(Context& context) {
  const double degrees = std::remainder(context.arguments().number("degrees"), 360);
  if (degrees == 0) {
    return context.input();
  }
  if (std::abs(degrees) == 180) {
    return add_turn(context, Turn::half);
  }
  if (std::abs(degrees) == 90) {
    return add_turn(context, degrees > 0 ? Turn::clockwise : Turn::anticlockwise);
  }
  return rotate_freely(context, degrees);
}

}  // namespace

Definition rotate_stage() {
  return {.name = "rotate",
          .summary = "Turns the image clockwise, on a canvas that holds all of it",
          .parameters = {{.name = "degrees",
                          .help = "Quarter turns are exact, and any other angle resamples",
                          .required = true},
                         {.name = "filter",
                          .kind = Kind::choice,
                          .help = "How it resamples; linear if not given, or nearest for labels",
                          .choices = {"linear", "nearest"}}},
          .same_as = "`numpy.rot90`, and `ndimage.rotate(v, -degrees, order=1)`",
          .examples = {"90", "180", "-90", "-32.5", "{degrees: 20, filter: nearest}"},
          .build = build_rotate};
}

}  // namespace millrace::stages
