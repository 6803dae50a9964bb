#pragma once

#include <string>
#include <vector>

#include "graph/context.hpp"

// Helpers that describe an image whose bands have been picked, joined, reordered or replaced.
namespace millrace::stages {

struct BandSource {
  const graph::Image* image = nullptr;
  int band = 0;

  bool operator==(const BandSource&) const = default;
};

/// The number of bands that are not alpha.
int plain_bands(const ImageInfo& info);

/// The band that has a name. Throws ErrorKind::job, listing the names, unless exactly one has it.
int band_named(const ImageInfo& info, const std::string& name);

/// The number of bands of a colour model: 1, 3 or 4.
int bands_of(Colour colour);

/// An image's bands in order, but with alpha last.
std::vector<BandSource> with_alpha_last(const graph::Image& image);

/// Describes `result` as having the bands of `sources`: their count and metadata, and the colour,
/// alpha and profile that still apply. The result's white and space must already be set.
void take_bands(graph::Image& result, const std::vector<BandSource>& sources);

/// Replaces the first `replaced` bands, which must not include alpha, with `count` bands that have
/// no metadata. Drops the ICC profile.
void replace_bands(ImageInfo& info, int replaced, int count, Colour colour);

/// Reorders the bands of `image` to match `reference` if the two have the same set of band names.
/// Otherwise bands pair by position, and the image is returned as it is. Alpha keeps its position.
graph::Image paired_by_name(graph::Context& context, const graph::Image& image,
                            const ImageInfo& reference);

}  // namespace millrace::stages
