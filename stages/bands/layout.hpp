#pragma once

#include <vector>

#include "graph/context.hpp"

// What is known of an image once its bands are picked, joined or replaced.
namespace millrace::stages {

struct BandSource {
  const graph::Image* image = nullptr;
  int band = 0;

  bool operator==(const BandSource&) const = default;
};

/// The number of bands that are not alpha.
int plain_bands(const ImageInfo& info);

/// How many bands the colour has.
int bands_of(Colour colour);

/// An image's bands in order, but with alpha last.
std::vector<BandSource> with_alpha_last(const graph::Image& image);

/// Gives `result` the bands of `sources`: their number and their metadata, and the colour, alpha
/// and profile that are still true of them. Its white and space must be set.
void take_bands(graph::Image& result, const std::vector<BandSource>& sources);

/// Puts `count` bands of which nothing is known in place of the first `replaced`, which are not
/// alpha. The profile goes.
void replace_bands(ImageInfo& info, int replaced, int count, Colour colour);

/// `image`, with its bands in the order of `reference`'s if the two have the same set of band
/// names. Otherwise bands pair by position, and it is returned as it is. Alpha keeps its place.
graph::Image paired_by_name(graph::Context& context, const graph::Image& image,
                            const ImageInfo& reference);

}  // namespace millrace::stages
