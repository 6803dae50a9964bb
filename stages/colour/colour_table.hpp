#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"

// Samples a conversion between ICC profiles as a lookup table. Only this file uses Little CMS.
namespace millrace::stages {

struct IccConversion {
  Colour colour = Colour::rgb;  ///< The colour model of the source image.
  Blob source;                  ///< Empty for sRGB, or for grey with sRGB's curve.
  Blob target;                  ///< Empty for sRGB.
  std::string intent;           ///< One of icc_intents().

  bool operator==(const IccConversion&) const = default;
};

/// The target's colours, from 0 to 1, at the points of a grid over the source's.
struct ColourTable {
  int points = 0;  ///< The number of grid points along each axis.
  /// The points are evenly spaced in the samples' square roots, because the source is nearly
  /// linear, and would have too few in the shadows.
  bool by_roots = false;
  Colour colour = Colour::rgb;
  Blob profile;
  /// A point's bands lie together, and the source's first band changes fastest.
  std::vector<double> values;
  /// The conversion changes no colour by more than two vendors' profiles of one space differ.
  bool is_identity = false;
};

std::vector<std::string> icc_intents();

/// Whether the profile can be read, and cannot describe `colour`. An RGB profile describes grey as
/// equal amounts of its three colours.
bool is_profile_of_other_colour(const Blob& profile, Colour colour);

/// Returns a grey profile with sRGB's curve.
Blob srgb_grey_profile();

/// Throws ErrorKind::file if the source profile is unusable, and ErrorKind::job if the target is.
ColourTable make_colour_table(const IccConversion& conversion);

}  // namespace millrace::stages
