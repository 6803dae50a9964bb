#include "stages/bands/pairing.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "graph/pixel_rules.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

std::vector<int> bands_beside_alpha(const ImageInfo& info) {
  std::vector<int> bands;
  for (int band = 0; band < info.bands; ++band) {
    if (band != alpha_band_of(info)) {
      bands.push_back(band);
    }
  }
  return bands;
}

/// Each name's place among the bands that are not alpha. Empty unless no two share a name.
std::map<std::string, std::size_t> places_by_name(const ImageInfo& info) {
  std::map<std::string, std::size_t> places;
  for (const int band : bands_beside_alpha(info)) {
    if (info.metadata.bands.empty() ||
        !places.emplace(info.metadata.bands[band].name, places.size()).second) {
      return {};
    }
  }
  return places;
}

}  // namespace

Image paired_by_name(Context& context, const Image& image, const ImageInfo& reference) {
  const auto own = places_by_name(image.info);
  const auto wanted = places_by_name(reference);
  const auto have_same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (own == wanted || !std::ranges::equal(own, wanted, have_same_name)) {
    return image;
  }
  context.mark_revised();
  const std::vector<int> bands = bands_beside_alpha(image.info);
  // The one entry that the loop leaves alone is alpha's.
  std::vector<double> sources(image.info.bands, alpha_band_of(image.info));
  Image result = image;
  for (const auto& [name, place] : wanted) {
    const int source = bands[own.at(name)];
    sources[bands[place]] = source;
    result.info.metadata.bands[bands[place]] = image.info.metadata.bands[source];
  }
  result.node = context.add({{image.node}}, {.file = "bands",
                                             .function = "pick_bands",
                                             .arguments = {image.info.bands, sources},
                                             .only_moves = true});
  return result;
}

}  // namespace millrace::stages
