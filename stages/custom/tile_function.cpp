#include "stages/custom/tile_function.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "core/blocks.hpp"
#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/geometry/mirroring.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

void check_function(const TileFunction& function, Size image) {
  const auto check = [](const char* name, std::int64_t value, std::int64_t least,
                        std::int64_t most) {
    if (value < least || value > most) {
      fail(ErrorKind::job, "{} is {}, but must be from {} to {}", name, value, least, most);
    }
  };
  constexpr std::int64_t most_px = 16'384;
  constexpr std::int64_t most_batch = 4096;
  check("tile", function.tile_px, 1, most_px);
  check("halo", function.halo_px, 0, most_px);
  check("batch", function.batch, 1, most_batch);
  check("bands", function.bands.value_or(1), 1, max_bands);
  if (!function.apply) {
    fail(ErrorKind::job, "it has no function");
  }
  check_tile_count("the grid", {image, {function.tile_px, function.tile_px}});
  // Kernels count columns and rows in an `int`.
  constexpr std::int64_t most_side_px = std::int64_t{1} << 30;
  if (divide_up(std::max(image.width, image.height), function.tile_px) *
          (function.tile_px + 2 * function.halo_px) >
      most_side_px) {
    fail(ErrorKind::job, "halo is too large for tiles of {}; choose a larger tile",
         function.tile_px);
  }
}

/// One axis of the image in which the tiles lie side by side, each with its halo.
struct TiledAxis {
  std::int64_t image_px = 0;
  std::int64_t tile_px = 0;
  std::int64_t halo_px = 0;

  std::int64_t side_px() const { return tile_px + 2 * halo_px; }
  std::int64_t length_px() const { return divide_up(image_px, tile_px) * side_px(); }
  /// The position in the image, before mirroring.
  std::int64_t source(std::int64_t index) const {
    return index / side_px() * tile_px + index % side_px() - halo_px;
  }

  /// The least and the greatest position of the image that the indices `first` to `last` repeat.
  std::pair<std::int64_t, std::int64_t> range(std::int64_t first, std::int64_t last) const {
    // Each tile's halo starts before the end of the previous tile's.
    const std::int64_t next_start = std::min(round_up(first + 1, side_px()), last);
    const std::int64_t previous_end = std::max(last / side_px() * side_px() - 1, first);
    return mirrored_range(std::min(source(first), source(next_start)),
                          std::max(source(last), source(previous_end)), image_px);
  }
};

NodeId add_tiles(Context& context, const TileFunction& function) {
  const Image& input = context.input();
  const Size size = input.info.size;
  const TiledAxis across{size.width, function.tile_px, function.halo_px};
  const TiledAxis down{size.height, function.tile_px, function.halo_px};
  // A window starts as high as any later one, so that the input is read from the top.
  const auto window = [=](const Rect& rect) {
    const auto [left, right] = across.range(rect.x, rect.right() - 1);
    const std::int64_t top = down.range(rect.y, down.length_px() - 1).first;
    const std::int64_t bottom = down.range(0, rect.bottom() - 1).second;
    return Rect{left, top, right - left + 1, bottom - top + 1};
  };
  const Call call{
      .file = "tile_function",
      .function = "lay_out_tiles",
      .arguments = {input.info.bands, LaunchInt{function.tile_px}, LaunchInt{function.halo_px},
                    LaunchInt{size.width}, LaunchInt{size.height}},
      .cost = 4,
      .only_moves = true};
  return context.add({across.length_px(), down.length_px()}, input.info.bands,
                     {{.node = input.node, .window = window}}, call);
}

/// Describes the function's result, except for its node. Unless the function declares a type, bands
/// or labels, the result is the same quantity as the input.
Image function_result(const Image& input, const TileFunction& function) {
  const SampleType type = function.type.value_or(input.info.type);
  const int bands = function.bands.value_or(input.info.bands);
  if (!function.type && !function.bands && !function.gives_labels) {
    Image same = input.selected_by(0);
    // The function may well give class codes, of which none may be lost. A mask then takes over.
    constexpr double last_class_code = 255;
    if (const std::optional<double> nodata = input.info.nodata;
        nodata >= 0 && nodata <= last_class_code) {
      same.info.nodata.reset();
    }
    return same;
  }
  Image result = input.computed_by(0);
  ImageInfo& info = result.info;
  set_band_count(info, bands);
  info.type = type;
  info.white = default_white(type);
  info.nodata = traits(type).is_float ? std::optional<double>(NAN) : std::nullopt;
  info.masked = false;
  info.metadata.forget_quantities();
  if (function.gives_labels) {
    info.kind = ImageKind::labels;
    info.icc_profile = {};
  }
  return result;
}

Image build_tile_function(Context& context, const TileFunction& function) {
  const Image& input = context.input();
  check_function(function, input.info.size);
  Image result = function_result(input, function);
  const ImageInfo& info = result.info;
  if (traits(info.type).bytes >= 4 && info.type != SampleType::float32) {
    context.prefer_float64();
  }
  const auto call = std::make_shared<const TileCall>(
      TileCall{function, add_tiles(context, function), input.info});
  result.node = context.add_read(info.size, info.bands, {.type = info.type, .call = call});
  result.may_be_missing = context.type_of(result.node).may_be_missing;

  // The function sees a missing pixel as an ordinary number, unless that number is NaN.
  const auto is_number = [](std::optional<double> nodata) {
    return !std::isnan(nodata.value_or(NAN));
  };
  if (input.may_be_missing && (input.info.masked || is_number(input.info.nodata))) {
    result.node =
        context.add({{result.node}, {input.node}},
                    {.file = "tile_function",
                     .function = "keep_missing_pixels",
                     .arguments = {info.bands, input.info.bands, int{is_number(info.nodata)}},
                     .marks_missing = true,
                     .type = context.type_of(result.node)});
    allow_missing_samples(result);
  }
  return result;
}

}  // namespace

Definition tile_function_stage(const std::string& name, TileFunction function) {
  return {.name = name,
          .summary = "Runs the calling program's function on every tile",
          .build = [function = std::move(function)](
                       Context& context) { return build_tile_function(context, function); },
          .is_callers = true};
}

}  // namespace millrace::stages
