#pragma once

#include <array>
#include <optional>

#include "core/image_info.hpp"

// ICC profiles for colours that a file declares in another way. Each function that makes a
// profile gives none for sRGB, which is what an image without a profile is taken to be.
namespace millrace::formats {

/// The numbers of ITU-T H.273, as in a PNG's cICP chunk and a HEIF's nclx box. A number that is
/// unspecified or unknown stands for sRGB's.
struct ColourCodes {
  int primaries = 0;
  int transfer = 0;
  bool is_full_range = true;
};

/// The x and y of white, red, green and blue.
using Chromaticities = std::array<double, 8>;

Blob profile_for_codes(const ColourCodes& codes, Colour colour);

/// Light is a sample to the power of `gamma`. Whatever is not given is as in sRGB.
Blob profile_for_gamma(std::optional<double> gamma, const std::optional<Chromaticities>& primaries,
                       Colour colour);

/// A profile under which equal red, green and blue look as that grey does under `grey_profile`.
Blob rgb_profile_like(const Blob& grey_profile);

/// The image's profile if its colour space is the image's, since readers reject any other. For a
/// grey image with an RGB profile, it is a grey profile with the same tone curve.
Blob fitting_profile(const ImageInfo& info);

}  // namespace millrace::formats
