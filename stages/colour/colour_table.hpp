#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"

// The one home of Little CMS.
namespace millrace::stages {

struct IccConversion {
  Colour colour = Colour::rgb;  ///< The image's.
  Blob source;                  ///< Empty for sRGB, or for grey with sRGB's curve.
  Blob target;                  ///< Empty for sRGB.
  std::string intent;           ///< One of icc_intents().

  bool operator==(const IccConversion&) const = default;
};

/// The target's colours, from 0 to 1, at the points of a grid over the source's.
struct ColourTable {
  int points = 0;  ///< Along each axis.
  /// The points are evenly spaced in the samples' square roots, because the source is nearly
  /// linear, and would have too few in the shadows.
  bool by_roots = false;
  Colour colour = Colour::rgb;  ///< The target's.
  Blob profile;                 ///< The target's.
  /// A point's bands lie together, and the source's first band changes fastest.
  std::vector<double> values;
  /// No value is further from its point than two makers' profiles of one space are from each other.
  bool is_identity = false;
};

std::vector<std::string> icc_intents();

/// Whether the profile can be read, and cannot describe `colour`. An RGB profile describes grey as
/// equal amounts of its three colours.
bool is_profile_of_other_colour(const Blob& profile, Colour colour);

/// The profile of grey with sRGB's curve.
Blob srgb_grey_profile();

/// Throws ErrorKind::file if the source profile is of no use, and ErrorKind::job if the target is.
ColourTable make_colour_table(const IccConversion& conversion);

}  // namespace millrace::stages
