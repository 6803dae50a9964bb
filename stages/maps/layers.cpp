#include "stages/maps/layers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "graph/pixel_rules.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The parts of `rect` that lie outside `hole`, which overlaps it.
std::array<Rect, 4> parts_outside(const Rect& rect, const Rect& hole) {
  const Rect inner = intersection(rect, hole);
  return {{{rect.x, rect.y, rect.width, inner.y - rect.y},
           {rect.x, inner.bottom(), rect.width, rect.bottom() - inner.bottom()},
           {rect.x, inner.y, inner.x - rect.x, inner.height},
           {inner.right(), inner.y, rect.right() - inner.right(), inner.height}}};
}

/// Finds the files that lie in a part of an image, through a grid of buckets.
class PlaceIndex {
 public:
  /// A bucket's side is a multiple of `unit_px`.
  PlaceIndex(std::vector<Rect> places, Size size, std::int64_t unit_px)
      : places_(std::move(places)) {
    constexpr double most_buckets = 65536;
    const auto least_px =
        static_cast<std::int64_t>(std::sqrt(static_cast<double>(size.area()) / most_buckets));
    const std::int64_t side_px = round_up(std::max(typical_side_px(places_), least_px), unit_px);
    buckets_ = {size, {side_px, side_px}};
    for (std::size_t member = 0; member < places_.size(); ++member) {
      if (const Rect inside = intersection(places_[member], Rect::of(size)); !inside.empty()) {
        for (const std::int64_t bucket : buckets_.touching(inside)) {
          members_[bucket].push_back(member);
        }
      }
    }
  }

  bool is_empty() const { return members_.empty(); }
  const Rect& place(std::size_t member) const { return places_[member]; }

  /// The files that overlap `rect`, in order. It must lie in one bucket.
  std::vector<std::size_t> overlapping(const Rect& rect) const {
    std::vector<std::size_t> found;
    if (const auto bucket = members_.find(buckets_.touching(rect).front());
        bucket != members_.end()) {
      std::ranges::copy_if(bucket->second, std::back_inserter(found), [&](std::size_t member) {
        return !intersection(places_[member], rect).empty();
      });
    }
    return found;
  }

  /// The most files that overlap one block of `blocks`.
  std::int64_t depth(const Grid& blocks) const {
    std::int64_t most = 0;
    for (const auto& [bucket, members] : members_) {
      if (std::ssize(members) > most) {
        for (const std::int64_t block : blocks.touching(buckets_.rect(bucket))) {
          most = std::max(most, std::ssize(overlapping(blocks.rect(block))));
        }
      }
    }
    return most;
  }

  bool covers_all() const {
    return std::ssize(members_) == buckets_.count() &&
           std::ranges::all_of(members_, [&](const auto& bucket) {
             return covers(buckets_.rect(bucket.first), bucket.second);
           });
  }

 private:
  bool covers(const Rect& rect, const std::vector<std::size_t>& members) const {
    std::vector<Rect> bare{rect};
    for (const std::size_t member : members) {
      for (const Rect& part : std::exchange(bare, {})) {
        if (intersection(part, places_[member]).empty()) {
          bare.push_back(part);
        } else {
          std::ranges::copy_if(parts_outside(part, places_[member]), std::back_inserter(bare),
                               std::not_fn(&Rect::empty));
        }
      }
    }
    return bare.empty();
  }

  std::vector<Rect> places_;
  Grid buckets_;
  std::unordered_map<std::int64_t, std::vector<std::size_t>> members_;
};

/// Adds weights whose table, as kernels/maps/layers.cl describes it, has the `sides_of` the file in
/// each block.
NodeId add_weights_by_block(Context& context, const Grid& blocks,
                            std::function<Rect(std::int64_t index)> sides_of) {
  constexpr std::int64_t numbers_each = 4;
  const auto fill = [blocks, sides_of = std::move(sides_of)](const Rect& part,
                                                             std::span<double> values) {
    const std::int64_t height_px = blocks.block.height;
    const Rect pixels = intersection({part.x, part.y / numbers_each * height_px, part.width,
                                      part.height / numbers_each * height_px},
                                     Rect::of(blocks.image));
    for (const std::int64_t index : blocks.touching(pixels)) {
      const Rect file = sides_of(index);
      const Rect block = intersection(blocks.rect(index), pixels);
      std::int64_t row = block.y / height_px * numbers_each - part.y;
      for (const std::int64_t side : {file.x, file.right(), file.y, file.bottom()}) {
        std::ranges::fill(values.subspan(row++ * part.width + block.x - part.x, block.width),
                          static_cast<double>(side));
      }
    }
  };
  const auto window = [blocks](const Rect& result) {
    const Rect span = blocks.span(result);
    return Rect{result.x, numbers_each * span.y, result.width, numbers_each * span.height};
  };
  const NodeId table =
      context.add_table({blocks.image.width, numbers_each * blocks.rows()}, {fill});
  return context.add(blocks.image, 1, {{table, window}},
                     {"layers", "feather_weight", {LaunchInt{blocks.block.height}}, 12});
}

NodeId add_layer_weights(Context& context, const std::shared_ptr<const AtlasLayout>& layout,
                         const std::shared_ptr<const Collection>& collection, std::size_t layer) {
  return add_weights_by_block(context, layout->grid, [=](std::int64_t index) {
    const std::vector<Patch> patches = layout->patches(index);
    if (layer >= patches.size()) {
      return Rect{};
    }
    const auto& [member, source, x, y] = patches[layer];
    const Rect block = layout->grid.rect(index);
    return Rect::of(collection->members[member].size)
        .moved(block.x + x - source.x, block.y + y - source.y);
  });
}

}  // namespace

bool only_overlays(const std::string& overlap) {
  return overlap == "first" || overlap == "last";
}

std::int64_t typical_side_px(const std::vector<Rect>& places) {
  std::vector<std::int64_t> sides(places.size());
  std::ranges::transform(places, sides.begin(),
                         [](const Rect& place) { return std::min(place.width, place.height); });
  const auto middle = sides.begin() + std::ssize(sides) / 2;
  std::ranges::nth_element(sides, middle);
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(*middle) | 1U));
}

ImageLayer add_sampled_layer(Context& context, const ImageLayer& layer,
                             const std::shared_ptr<const SourcePositions>& positions,
                             const SamplingFilter& filter) {
  ImageLayer result{add_sampled(context, layer.image, positions, filter)};
  if (layer.weights) {
    result.weights = add_sampled_weights(context, *layer.weights, positions);
  }
  return result;
}

NodeId add_feather_weights(Context& context, Size size) {
  return add_weights_by_block(context, {size, size},
                              [size](std::int64_t) { return Rect::of(size); });
}

std::vector<ImageLayer> add_atlas_layers(Context& context, const Image& files, AtlasLayout layout,
                                         bool has_gaps, bool with_weights) {
  const ImageInfo& info = files.info;
  const bool adds_missing = !info.alpha && (has_gaps || info.collection->has_own_masks);
  const bool has_validity = adds_missing && !info.nodata && !traits(info.type).is_float;
  const int layer_bands = info.bands + int{has_validity};
  if (std::int64_t{layout.layers} * layer_bands > max_bands) {
    fail(
        ErrorKind::job,
        "{} files lie over one another, and at most {} of these can; join a part of them at a time",
        layout.layers, max_bands / layer_bands);
  }
  check_tile_count("the joined files", layout.grid);
  layout.has_validity_band = has_validity;
  const auto shared = std::make_shared<const AtlasLayout>(std::move(layout));
  Read read = std::get<Read>(context.node(files.node).operation);
  read.atlas = shared;
  const Size size = shared->grid.image;
  const NodeId atlas = context.add_read(size, shared->layers * layer_bands, std::move(read));

  std::vector<ImageLayer> layers(shared->layers, {files});
  for (int index = 0; index < shared->layers; ++index) {
    Image& image = layers[index].image;
    Call call{.file = "layers",
              .function = "take_valid",
              .arguments = {info.bands, int{has_validity}},
              .only_moves = true,
              .marks_missing = has_validity};
    Operand source{atlas};
    if (shared->layers > 1) {
      call.function = "take_layer";
      call.arguments.emplace_back(LaunchInt{std::int64_t{index} * layer_bands});
      source.window = [](const Rect& rect) { return rect; };
      source.format = BufferFormat::typed;
    }
    image.node = shared->layers > 1 || has_validity
                     ? context.add(size, info.bands, {source}, std::move(call))
                     : atlas;
    image.info.size = size;
    image.info.collection = nullptr;
    if (adds_missing) {
      allow_missing_samples(image);
    }
    if (with_weights) {
      layers[index].weights = add_layer_weights(context, shared, info.collection, index);
    }
  }
  return layers;
}

AlignedLayers add_aligned_layers(Context& context, const Image& files, Size size,
                                 const std::vector<Rect>& places, const std::string& overlap) {
  constexpr std::int64_t least_side_px = 16;
  constexpr std::int64_t usual_side_px = 512;
  constexpr std::int64_t most_block_bytes = 8 * mib;
  const bool overlays = only_overlays(overlap);
  // A block takes a layer for each file that it touches, so blocks should be no larger than files.
  std::int64_t side_px =
      overlays ? usual_side_px
               : std::clamp<std::int64_t>(typical_side_px(places), least_side_px, usual_side_px);
  const auto index = std::make_shared<const PlaceIndex>(places, size, side_px);
  if (index->is_empty()) {
    return {};
  }
  const std::int64_t layers = overlays ? 1 : index->depth({size, {side_px, side_px}});
  while (side_px > least_side_px &&
         side_px * side_px * layers * files.info.pixel_bytes() > most_block_bytes) {
    side_px /= 2;
  }
  const Grid grid{size, smaller({side_px, side_px}, size)};
  const ImageInfo& info = files.info;
  const bool hides =
      overlays && !files.may_be_missing && !info.alpha && !info.collection->has_own_masks;
  const auto patches = [=, is_reversed = overlap == "first"](std::int64_t block) {
    const Rect rect = grid.rect(block);
    std::vector<std::size_t> members = index->overlapping(rect);
    if (is_reversed) {
      std::ranges::reverse(members);
    }
    std::vector<Patch> found;
    for (const std::size_t member : members) {
      const Rect& place = index->place(member);
      if (hides && place.contains(rect)) {
        found.clear();
      }
      found.push_back({member, rect.moved(-place.x, -place.y)});
    }
    return found;
  };
  const bool covers_all = index->covers_all();
  const auto fills_image = [&](const Rect& place) { return place.contains(Rect::of(size)); };
  const bool has_gaps = layers == 1 ? !covers_all : !std::ranges::all_of(places, fills_image);
  return {
      add_atlas_layers(context, files, {grid, static_cast<int>(layers), overlays, false, patches},
                       has_gaps, overlap == "feather"),
      covers_all && !info.collection->has_own_masks};
}

}  // namespace millrace::stages
