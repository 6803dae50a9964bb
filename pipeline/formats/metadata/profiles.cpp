#include "formats/metadata/profiles.hpp"

#include <lcms2.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/metadata/bytes.hpp"

namespace millrace::formats {
namespace {

using ToneCurve = std::unique_ptr<cmsToneCurve, void (*)(cmsToneCurve*)>;
using OpenProfile = std::unique_ptr<void, cmsBool (*)(cmsHPROFILE)>;

constexpr Chromaticities srgb_chromaticities{0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06};

Chromaticities chromaticities_for(int code) {
  constexpr double third = 1.0 / 3;
  constexpr Chromaticities smpte_170{0.3127, 0.3290, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070};
  const std::map<int, Chromaticities> known{
      {4, {0.310, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08}},    // BT.470 M
      {5, {0.3127, 0.3290, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06}},  // BT.470 B and G
      {6, smpte_170},
      {7, smpte_170},
      // NOLINTNEXTLINE(modernize-use-std-numbers): 0.319 is only by chance near 1/π.
      {8, {0.310, 0.316, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049}},     // Film
      {9, {0.3127, 0.3290, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046}},   // BT.2020
      {10, {third, third, 1, 0, 0, 1, 0, 0}},                            // XYZ
      {11, {0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060}},    // DCI-P3
      {12, {0.3127, 0.3290, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060}},  // Display P3
      {22, {0.3127, 0.3290, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077}},  // EBU 3213
  };
  return known.contains(code) ? known.at(code) : srgb_chromaticities;
}

ToneCurve power_curve(double gamma) {
  return {cmsBuildGamma(nullptr, gamma), cmsFreeToneCurve};
}

/// A curve that is a straight line of `slope` up to the sample value `knee`, and above it a power
/// with an offset.
ToneCurve video_curve(double gamma, double offset, double slope, double knee) {
  const std::array parameters{gamma, 1 / (1 + offset), offset / (1 + offset), 1 / slope, knee};
  return {cmsBuildParametricToneCurve(nullptr, 4, parameters.data()), cmsFreeToneCurve};
}

ToneCurve srgb_tone_curve() {
  return video_curve(2.4, 0.055, 12.92, 0.04045);
}

ToneCurve tabulated_curve(const std::function<double(double)>& light_of) {
  std::vector<cmsUInt16Number> table(4096);
  for (std::size_t index = 0; index < table.size(); ++index) {
    const double sample = static_cast<double>(index) / static_cast<double>(table.size() - 1);
    table[index] = static_cast<cmsUInt16Number>(
        std::lround(UINT16_MAX * std::clamp(light_of(sample), 0.0, 1.0)));
  }
  return {cmsBuildTabulatedToneCurve16(nullptr, static_cast<cmsUInt32Number>(table.size()),
                                       table.data()),
          cmsFreeToneCurve};
}

double light_on(const cmsToneCurve* curve, double sample) {
  return cmsEvalToneCurveFloat(curve, static_cast<float>(std::clamp(sample, 0.0, 1.0)));
}

// A profile's curve ends at white. For the two HDR curves that is the white of paper in BT.2408:
// 203 cd/m² in PQ, and a signal of 75% in HLG.

double pq_light(double sample) {
  const double root = std::pow(sample, 1 / 78.84375);
  const double ratio = std::max(root - 0.8359375, 0.0) / (18.8515625 - 18.6875 * root);
  return 10'000 * std::pow(ratio, 1 / 0.1593017578125) / 203;
}

double hlg_light(double sample) {
  const auto scene = [](double signal) {
    return signal <= 0.5 ? signal * signal / 3
                         : (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
  };
  return scene(sample) / scene(0.75);
}

ToneCurve logarithmic_curve(double decades) {
  return tabulated_curve(
      [&](double sample) { return sample > 0 ? std::pow(10, decades * (sample - 1)) : 0; });
}

constexpr int pq_code = 16;
constexpr int hlg_code = 18;

ToneCurve curve_for(int code) {
  switch (code) {
    case 1:  // BT.709, and the curves that equal it between black and white.
    case 6:
    case 11:
    case 12:
    case 14:
    case 15:
      return video_curve(1 / 0.45, 0.099, 4.5, 0.081);
    case 4:
      return power_curve(2.2);
    case 5:
      return power_curve(2.8);
    case 7:  // SMPTE 240
      return video_curve(1 / 0.45, 0.1115, 4, 0.0913);
    case 8:
      return power_curve(1);
    case 9:
      return logarithmic_curve(2);
    case 10:
      return logarithmic_curve(2.5);
    case pq_code:
      return tabulated_curve(pq_light);
    case 17:  // SMPTE 428
      return tabulated_curve([](double sample) { return std::pow(sample, 2.6) * 52.37 / 48; });
    case hlg_code:
      return tabulated_curve(hlg_light);
    default:
      return srgb_tone_curve();
  }
}

bool is_srgb_curve(const cmsToneCurve* curve) {
  const ToneCurve srgb = srgb_tone_curve();
  return std::ranges::all_of(std::array{0.05, 0.2, 0.5, 0.8}, [&](double sample) {
    return std::abs(light_on(curve, sample) - light_on(srgb.get(), sample)) < 0.0005;
  });
}

bool are_srgb_primaries(const Chromaticities& primaries) {
  return std::ranges::equal(primaries, srgb_chromaticities,
                            [](double a, double b) { return std::abs(a - b) < 0.001; });
}

std::string profile_bytes(cmsHPROFILE profile) {
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::string bytes(size, '\0');
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  // The date of creation is fixed, so that the same input always gives the same output.
  constexpr std::size_t date_offset = 24;
  const std::string date = pack(2000, 2) + pack(1, 2) + pack(1, 2) + pack(0, 6);
  return size < date_offset + date.size() ? "" : bytes.replace(date_offset, date.size(), date);
}

/// Returns an empty profile for sRGB, and for primaries that span no colour space.
Blob make_display_profile(const Chromaticities& xy, const cmsToneCurve* curve, Colour colour,
                          const std::optional<cmsVideoSignalType>& signal = std::nullopt) {
  const bool is_grey = colour == Colour::grey;
  if (curve == nullptr || (is_srgb_curve(curve) && (is_grey || are_srgb_primaries(xy)))) {
    return {};
  }
  const cmsCIExyY white{xy[0], xy[1], 1};
  const cmsCIExyYTRIPLE primaries{{xy[2], xy[3], 1}, {xy[4], xy[5], 1}, {xy[6], xy[7], 1}};
  const ToneCurve copy(cmsDupToneCurve(curve), cmsFreeToneCurve);
  const std::array curves{copy.get(), copy.get(), copy.get()};
  const OpenProfile profile(is_grey ? cmsCreateGrayProfile(cmsD50_xyY(), curve)
                                    : cmsCreateRGBProfile(&white, &primaries, curves.data()),
                            cmsCloseProfile);
  if (profile && signal && !is_grey) {
    cmsWriteTag(profile.get(), cmsSigcicpTag, &*signal);
  }
  return profile ? Blob(profile_bytes(profile.get())) : Blob();
}

/// Makes a profile for `colour` with sRGB's primaries and the tone curve that `original` has in
/// `tag`.
Blob profile_with_curve_of(const Blob& original, cmsTagSignature tag, Colour colour) {
  const OpenProfile profile(
      cmsOpenProfileFromMem(original.data(), static_cast<cmsUInt32Number>(original.size())),
      cmsCloseProfile);
  const void* curve = profile ? cmsReadTag(profile.get(), tag) : nullptr;
  return make_display_profile(srgb_chromaticities, static_cast<const cmsToneCurve*>(curve), colour);
}

}  // namespace

Blob rgb_profile_like(const Blob& grey_profile) {
  return profile_with_curve_of(grey_profile, cmsSigGrayTRCTag, Colour::rgb);
}

Blob profile_for_codes(const ColourCodes& codes, Colour colour) {
  ToneCurve curve = curve_for(codes.transfer);
  if (!codes.is_full_range) {
    curve = tabulated_curve(
        [&](double sample) { return light_on(curve.get(), (255 * sample - 16) / 219); });
  }
  // With the code points in the profile, a viewer that supports HDR still shows the highlights.
  std::optional<cmsVideoSignalType> signal;
  if (codes.transfer == pq_code || codes.transfer == hlg_code) {
    signal = {static_cast<cmsUInt8Number>(codes.primaries),
              static_cast<cmsUInt8Number>(codes.transfer), 0,
              static_cast<cmsUInt8Number>(codes.is_full_range)};
  }
  return make_display_profile(chromaticities_for(codes.primaries), curve.get(), colour, signal);
}

Blob profile_for_gamma(std::optional<double> gamma, const std::optional<Chromaticities>& primaries,
                       Colour colour) {
  const ToneCurve curve = gamma ? power_curve(*gamma) : srgb_tone_curve();
  return make_display_profile(primaries.value_or(srgb_chromaticities), curve.get(), colour);
}

Blob fitting_profile(const ImageInfo& info) {
  const std::string_view bytes = info.icc_profile.text();
  if (const bool has_header = part_of(bytes, 36, 4) == "acsp"; !has_header) {
    return info.icc_profile;
  }
  const std::string_view space = bytes.substr(16, 4);
  if (info.colour == Colour::cmyk) {
    return space == "CMYK" ? info.icc_profile : Blob();
  }
  if (info.colour == Colour::rgb || !info.metadata.palette.empty()) {
    return space == "RGB " ? info.icc_profile : Blob();
  }
  if (space == "RGB ") {
    return profile_with_curve_of(info.icc_profile, cmsSigGreenTRCTag, Colour::grey);
  }
  return space == "GRAY" ? info.icc_profile : Blob();
}

}  // namespace millrace::formats
