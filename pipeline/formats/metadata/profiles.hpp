#pragma once

#include <array>
#include <optional>

#include "core/image_info.hpp"

// Makes ICC profiles for files that declare their colours in another way. An image without a
// profile is taken to be sRGB, so each function returns an empty profile for sRGB.
namespace millrace::formats {

/// The code points of ITU-T H.273, as in a PNG's cICP chunk and a HEIF's nclx box. An unspecified
/// or unknown code stands for sRGB.
struct ColourCodes {
  int primaries = 0;
  int transfer = 0;
  bool is_full_range = true;
};

/// The x and y chromaticities of white, red, green and blue.
using Chromaticities = std::array<double, 8>;

Blob profile_for_codes(const ColourCodes& codes, Colour colour);

/// Linear light is a sample to the power of `gamma`. A missing argument takes sRGB's value.
Blob profile_for_gamma(std::optional<double> gamma, const std::optional<Chromaticities>& primaries,
                       Colour colour);

/// An RGB profile under which equal red, green and blue look as that grey does under
/// `grey_profile`.
Blob rgb_profile_like(const Blob& grey_profile);

/// The profile to write. Readers reject a profile of another colour space than the image's, so a
/// grey image's RGB profile becomes a grey one with the same tone curve, and any other mismatch is
/// dropped.
Blob fitting_profile(const ImageInfo& info);

}  // namespace millrace::formats
