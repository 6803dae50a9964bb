#include "formats/tiff/plane_plan.hpp"

#include <algorithm>
#include <tuple>

#include "core/error.hpp"
#include "formats/dataset.hpp"

namespace millrace::formats::tiff {

std::vector<Layer> PlanePlan::parts() const {
  std::vector<Layer> all;
  for (int level = 0; level < levels; ++level) {
    all.push_back({level});
    if (has_mask) {
      all.push_back({level, true});
    }
  }
  return all;
}

std::int64_t PlanePlan::worst_bytes() const {
  // Two table entries, and the length and last bytes that a COG repeats around a tile.
  constexpr std::int64_t bytes_beside_segment = 24;
  std::int64_t bytes = 0;
  for (const Layer part : parts()) {
    bytes += channels_of(part) * grid(part).count() *
             (coding(part).worst_bytes() + bytes_beside_segment);
  }
  return bytes;
}

PlanePlan plan_plane(const std::string& name, const ImageInfo& info, const OutputFormat& format) {
  ensure(info.bands >= colour_bands(info.colour), "an image has the bands of its colour");
  const bool is_ome = format.layout == Layout::ome;
  PlanePlan plan{.info = info, .layout = format.layout, .has_mask = info.masked};
  plan.channels = is_ome && has_a_page_for_each_band(info) ? info.bands : 1;
  plan.pixels = choose_coding(name, info, info.bands / plan.channels, format);
  plan.mask = mask_coding(plan.pixels);

  constexpr std::int64_t max_segments = std::int64_t{1} << 26;
  if (const std::int64_t segments = plan.grid({}).count() * plan.channels;
      segments > max_segments) {
    fail(ErrorKind::job, "{}: it would have {} tiles, and the limit is {}; set a larger tile", name,
         segments, max_segments);
  }
  if (format.layout != Layout::plain && plan.pixels.tiled) {
    while (plan.grid({plan.levels - 1}).count() > 1) {
      ++plan.levels;
    }
  }
  return plan;
}

bool has_a_page_for_each_band(const ImageInfo& info) {
  return info.colour == Colour::grey && !info.alpha;
}

std::vector<Raster> rasters_of(const PlanePlan& plan) {
  std::vector<Layer> parts = plan.parts();
  std::ranges::sort(
      parts, {}, [](Layer part) { return std::tuple(part.level > 0, part.is_mask, part.level); });
  std::vector<Raster> rasters;
  for (int channel = 0; channel < plan.channels; ++channel) {
    for (const Layer part : parts) {
      if (channel < plan.channels_of(part)) {
        const std::vector<std::int64_t> zeros(plan.grid(part).count());
        rasters.push_back({part, channel, zeros, zeros});
      }
    }
  }
  return rasters;
}

}  // namespace millrace::formats::tiff
