#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/image_info.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/same_grid.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/geometry/resampling.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The offset, in pan pixels, up to which two edges count as the same. Rounding in text is far
/// smaller.
constexpr double most_pan_drift_px = 0.01;

/// Narrows `axis` to the span that the pan band covers. Returns false if that span leaves the
/// image.
bool place_pan_axis(SampledAxis& axis, double start_px, double step_px) {
  const double end_px = start_px + step_px * static_cast<double>(axis.to_px);
  const double drift_px = most_pan_drift_px * step_px;
  if (std::abs(start_px) <= drift_px && std::abs(end_px - axis.length_px) <= drift_px) {
    return true;
  }
  const double slack_px = 0.5 + drift_px;
  const bool is_within =
      step_px > 0 && start_px >= -slack_px && end_px <= axis.length_px + slack_px;
  axis.start_px = start_px;
  axis.length_px = end_px - start_px;
  return is_within;
}

/// Maps the colour image onto the pan band's grid. It follows their georeferencing if both have it,
/// since a pan band's grid is often shifted. Otherwise the two are taken to cover the same ground.
Resampling onto_pan(const ImageInfo& colour, const std::string& name, const ImageInfo& pan) {
  Resampling resampling = Resampling::of_whole(colour.size, pan.size);
  const std::optional<Affine>& from = colour.metadata.georeferencing.transform;
  const std::optional<Affine>& to = pan.metadata.georeferencing.transform;
  if (!from || !to) {
    return resampling;
  }
  const auto [origin, across, down] = from->inverse().after(*to);
  const bool is_parallel =
      std::abs(across.y) * static_cast<double>(pan.size.width) <= most_pan_drift_px * down.y &&
      std::abs(down.x) * static_cast<double>(pan.size.height) <= most_pan_drift_px * across.x;
  if (!is_parallel || !place_pan_axis(resampling.columns, origin.x, across.x) ||
      !place_pan_axis(resampling.rows, origin.y, down.y)) {
    fail(ErrorKind::job,
         R"("{}" must lie within the image and the same way up, but it has {}, and the image {}; )"
         "crop it, or use warp",
         name, describe_grid(*to), describe_grid(*from));
  }
  return resampling;
}

ImageInfo on_pan_grid(const ImageInfo& colour, const std::string& name, const ImageInfo& pan) {
  ImageInfo info = resized(colour, pan.size);
  Georeferencing& ground = info.metadata.georeferencing;
  const Georeferencing& pan_ground = pan.metadata.georeferencing;
  if (ground.transform && pan_ground.transform) {
    ground.transform = pan_ground.transform;
    ground.control_points = pan_ground.control_points;
    ground.rpc = pan_ground.rpc;
  }
  SameGrid grid;
  grid.add(name, pan);
  grid.add("the image", info);
  grid.complete(info.metadata);
  return info;
}

std::vector<double> brovey_weights(const Arguments& arguments, int bands) {
  if (!arguments.has("weights")) {
    std::vector<double> equal(bands, 1.0 / bands);
    return equal;
  }
  const std::vector<double>& weights = arguments.numbers("weights");
  if (std::ssize(weights) != bands) {
    fail(ErrorKind::job,
         "there are {} weights; give one for each of the {} bands that are not alpha",
         weights.size(), bands);
  }
  if (std::ranges::max(weights) == 0) {
    fail(ErrorKind::job, "every weight is 0; leave them out to weight the bands equally");
  }
  return weights;
}

/// Whether every band has the pan band's scale and offset. The result is on that scale, so only
/// then do the bands' own still apply.
bool has_scale_of_pan(const Metadata& colour, const Metadata& pan) {
  const BandMetadata band = pan.bands.empty() ? BandMetadata{} : pan.bands.front();
  return std::ranges::all_of(colour.bands, [&](const BandMetadata& other) {
    return other.scale == band.scale && other.offset == band.offset;
  });
}

/// Widens the colour image's type to reach the pan band's white, since the result is on that band's
/// scale.
Image with_white_of_pan(Context& context, const Image& colour, const ImageInfo& pan) {
  if (traits(colour.info.type).is_float || pan.white <= colour.info.white) {
    return colour;
  }
  context.mark_revised();
  Call call{"rescale", "rescale_samples", tone_arguments(colour.info), 8};
  call.arguments.insert(call.arguments.end(), {pan.white, 0.0, colour.info.white, 0.0, pan.white});
  Image result = colour.computed_by(context.add({{colour.node}}, call));
  result.info.type = pan.type;
  result.info.white = pan.white;
  if (pan.nodata || (colour.info.nodata && !can_hold(pan.type, *colour.info.nodata))) {
    result.info.nodata = pan.nodata.value_or(traits(pan.type).lowest);
  }
  return result;
}

Image build_pansharpen(Context& context) {
  const std::string& name = context.arguments().text("pan");
  Image input = context.input();
  Image pan = context.image(name);
  // A ratio of stored values is that of the physical ones only under one scale with no offset.
  const auto has_offset = [](const BandMetadata& band) { return band.offset != 0; };
  if (!has_scale_of_pan(input.info.metadata, pan.info.metadata) ||
      input.info.metadata.is_scaled() != pan.info.metadata.is_scaled() ||
      std::ranges::any_of(pan.info.metadata.bands, has_offset)) {
    input = physical_values(context, input);
    pan = physical_values(context, pan);
    if (pan.node != context.image(name).node) {
      input = input.float_by(input.node, context.float_type());
    }
  }
  if (pan.info.bands != 1) {
    fail(ErrorKind::job, R"("{}" has {} bands, but pan takes one; pick it with `bands`)", name,
         pan.info.bands);
  }
  input = with_white_of_pan(context, input, pan.info);
  Call call{"pansharpen", "brovey", tone_arguments(input.info), 6};
  call.arguments.emplace_back(
      LaunchReals{brovey_weights(context.arguments(), plain_bands(input.info))});

  Image result = input;
  result.info = on_pan_grid(input.info, name, pan.info);
  const Image colour = add_resampled(context, input, "cubic", onto_pan(input.info, name, pan.info));
  result = result.computed_by(context.add({{colour.node}, {pan.node}}, call));
  result.may_be_missing = input.may_be_missing || pan.may_be_missing;
  result.info.nodata = input.info.nodata ? input.info.nodata : pan.info.nodata;
  if (!has_scale_of_pan(input.info.metadata, pan.info.metadata)) {
    result.info.metadata.forget_quantities();
  }
  return result;
}

}  // namespace

Definition pansharpen_stage() {
  return {.name = "pansharpen",
          .summary =
              "Gives colour bands the detail of a finer band: v * pan / (the weighted sum of the "
              "bands)",
          .parameters = {{.name = "pan",
                          .kind = Kind::image,
                          .help = "The panchromatic band, whose size and grid the result takes",
                          .required = true},
                         {.name = "weights",
                          .kind = Kind::numbers,
                          .help = "Each band's share in the pan band, used as written; equal "
                                  "shares of 1 if not given",
                          .minimum = 0}},
          .same_as = "GDAL's weighted Brovey, after a cubic `resize`",
          .examples = {"{pan: grey, weights: [0.3, 0.5, 0.2]}"},
          .build = build_pansharpen};
}

}  // namespace millrace::stages
