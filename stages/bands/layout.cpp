#include "stages/bands/layout.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/pixel_rules.hpp"

#include "core/error.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Finds the source that is still alpha. An alpha band that is picked first, or twice, is wanted as
/// an ordinary band. One whose white differs from the result's would be misread.
std::optional<Alpha> alpha_among(const std::vector<BandSource>& sources, double white) {
  for (int band = 1; band < std::ssize(sources); ++band) {
    const ImageInfo& info = sources[band].image->info;
    if (sources[band].band == alpha_band_of(info) && info.white == white &&
        std::ranges::count(sources, sources[band]) == 1) {
      return Alpha{band, info.alpha->associated, info.alpha->is_mask};
    }
  }
  return std::nullopt;
}

/// Whether the colour bands of one image come first, and in their order.
bool starts_with_colour(const std::vector<BandSource>& sources) {
  const Image* first = sources.front().image;
  for (int band = 0; band < bands_of(first->info.colour); ++band) {
    if (band >= std::ssize(sources) || sources[band] != BandSource{first, band}) {
      return false;
    }
  }
  return true;
}

std::vector<BandMetadata> metadata_of_bands(const std::vector<BandSource>& sources,
                                            const ImageInfo& result) {
  std::vector<BandMetadata> bands(sources.size());
  bool is_any_known = false;
  for (int band = 0; band < std::ssize(sources); ++band) {
    const ImageInfo& info = sources[band].image->info;
    if (info.metadata.bands.empty()) {
      continue;
    }
    is_any_known = true;
    bands[band] = info.metadata.bands[sources[band].band];
    const bool has_colour_role = result.colour != Colour::grey && band < bands_of(result.colour);
    if (has_colour_role || sources[band].band == alpha_band_of(info)) {
      bands[band].colour_role.clear();
    }
  }
  return is_any_known ? bands : std::vector<BandMetadata>();
}

std::vector<int> bands_beside_alpha(const ImageInfo& info) {
  std::vector<int> bands;
  for (int band = 0; band < info.bands; ++band) {
    if (band != alpha_band_of(info)) {
      bands.push_back(band);
    }
  }
  return bands;
}

/// Maps each band's name to its position among the bands that are not alpha. Empty if two share a
/// name.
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

int plain_bands(const ImageInfo& info) {
  return info.alpha ? info.bands - 1 : info.bands;
}

int band_named(const ImageInfo& info, const std::string& name) {
  const std::vector<BandMetadata>& bands = info.metadata.bands;
  const std::ptrdiff_t count =
      name.empty() ? 0 : std::ranges::count(bands, name, &BandMetadata::name);
  if (count > 1) {
    fail(ErrorKind::job, "{} bands are named {:?}; choose one by its number", count, name);
  }
  if (count == 0) {
    std::string names;
    for (const BandMetadata& band : bands) {
      names += band.name.empty() ? "" : fmt::format("{}{:?}", names.empty() ? "" : ", ", band.name);
    }
    fail(ErrorKind::job, "no band is named {:?}; {}", name,
         names.empty() ? "the image's bands have no names" : "there are " + names);
  }
  return static_cast<int>(std::ranges::find(bands, name, &BandMetadata::name) - bands.begin());
}

int bands_of(Colour colour) {
  if (colour == Colour::grey) {
    return 1;
  }
  return colour == Colour::rgb ? 3 : 4;
}

std::vector<BandSource> with_alpha_last(const Image& image) {
  std::vector<BandSource> sources;
  for (int band = 0; band < image.info.bands; ++band) {
    if (band != alpha_band_of(image.info)) {
      sources.push_back({&image, band});
    }
  }
  if (image.info.alpha) {
    sources.push_back({&image, image.info.alpha->band});
  }
  return sources;
}

void take_bands(Image& result, const std::vector<BandSource>& sources) {
  const ImageInfo& first = sources.front().image->info;
  ImageInfo& info = result.info;
  info.bands = static_cast<int>(sources.size());
  info.alpha = alpha_among(sources, info.white);

  const bool keeps_colour = starts_with_colour(sources);
  const bool is_rgb = plain_bands(info) == 3 && (!info.alpha || info.alpha->band == 3) &&
                      (result.space == Space::srgb || result.space == Space::linear);
  info.colour = is_rgb ? Colour::rgb : Colour::grey;
  if (keeps_colour && first.colour != Colour::grey) {
    info.colour = first.colour;
  }
  info.icc_profile = keeps_colour && info.colour == first.colour ? first.icc_profile : Blob();
  info.metadata.bands = metadata_of_bands(sources, info);
  if (plain_bands(info) > 1 || sources.front().band == alpha_band_of(first)) {
    info.metadata.palette.clear();
  }
}

void replace_bands(ImageInfo& info, int replaced, int count, Colour colour) {
  std::vector<BandMetadata>& bands = info.metadata.bands;
  if (!bands.empty()) {
    bands.erase(bands.begin(), bands.begin() + replaced);
    bands.insert(bands.begin(), count, BandMetadata{});
  }
  if (info.alpha) {
    info.alpha->band += count - replaced;
  }
  info.bands += count - replaced;
  info.colour = colour;
  info.icc_profile = {};
  info.metadata.forget_quantities();
}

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
