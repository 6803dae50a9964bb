#include "graph/palette.hpp"

#include <algorithm>
#include <utility>

namespace millrace::graph {

Image add_palette_colours(Context& context, const Image& indexed) {
  const auto& palette = indexed.info.metadata.palette;
  const bool is_grey = std::ranges::all_of(
      palette, [](const auto& colour) { return colour[0] == colour[1] && colour[1] == colour[2]; });
  const int colours = is_grey ? 1 : 3;
  std::vector<double> table;
  for (const auto& colour : palette) {
    for (int band = 0; band < colours; ++band) {
      table.push_back(colour[band] >> 8);
    }
  }

  const int bands = indexed.info.bands + colours - 1;
  const Call call{
      "palette",
      "look_up_palette",
      {static_cast<int>(palette.size()), colours, bands, UINT8_MAX / indexed.info.white},
      8};
  Image result = indexed.computed_by(context.add(
      indexed.info.size, bands, {{indexed.node}, context.add_numbers(std::move(table))}, call));

  ImageInfo& info = result.info;
  info.bands = bands;
  info.type = SampleType::uint8;
  info.white = default_white(info.type);
  info.colour = is_grey ? Colour::grey : Colour::rgb;
  info.kind = ImageKind::picture;
  info.masked = info.masked || info.nodata.has_value();
  info.nodata.reset();
  info.metadata.palette.clear();
  info.metadata.bands.clear();
  if (info.alpha) {
    info.alpha->band += colours - 1;
  }
  return result;
}

}  // namespace millrace::graph
