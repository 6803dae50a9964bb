#include "stages/colour/colour_table.hpp"

#include <lcms2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>

#include "core/error.hpp"
#include "stages/bands/layout.hpp"

namespace millrace::stages {
namespace {

template <typename Handle, auto Release>
using CmsOwned = std::unique_ptr<std::remove_pointer_t<Handle>,
                                 std::integral_constant<decltype(Release), Release>>;
using CmsProfile = CmsOwned<cmsHPROFILE, cmsCloseProfile>;
using CmsTransform = CmsOwned<cmsHTRANSFORM, cmsDeleteTransform>;

constexpr double cms_white = 65535;

/// A Little CMS context, so that threads share no state. It must outlive the profiles and
/// transforms that it makes.
class Cms {
 public:
  Cms() : context_(cmsCreateContext(nullptr, &complaint_)) {
    if (!context_) {
      throw std::bad_alloc();
    }
    cmsSetLogErrorHandlerTHR(context_.get(),
                             [](cmsContext context, cmsUInt32Number, const char* text) {
                               *static_cast<std::string*>(cmsGetContextUserData(context)) = text;
                             });
  }
  Cms(Cms&&) = delete;
  Cms& operator=(Cms&&) = delete;

  /// The reason why the last call returned null.
  const std::string& complaint() const { return complaint_; }

  CmsProfile open(const Blob& bytes) const {
    return CmsProfile(cmsOpenProfileFromMemTHR(context_.get(), bytes.data(),
                                               static_cast<cmsUInt32Number>(bytes.size())));
  }

  CmsProfile lab() const { return CmsProfile(cmsCreateLab4ProfileTHR(context_.get(), nullptr)); }

  CmsProfile srgb_grey() const {
    constexpr std::array<double, 5> srgb_curve{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
    const CmsOwned<cmsToneCurve*, cmsFreeToneCurve> curve(
        cmsBuildParametricToneCurve(context_.get(), 4, srgb_curve.data()));
    return CmsProfile(cmsCreateGrayProfileTHR(context_.get(), cmsD50_xyY(), curve.get()));
  }

  Blob srgb_bytes() const { return bytes_of(CmsProfile(cmsCreate_sRGBProfileTHR(context_.get()))); }

  /// Serialises a profile with a fixed date in its header, so that every run writes the same file.
  static Blob bytes_of(const CmsProfile& profile) {
    cmsUInt32Number size = 0;
    ensure(profile && cmsSaveProfileToMem(profile.get(), nullptr, &size) != 0,
           "Little CMS makes sRGB");
    std::vector<std::uint8_t> bytes(size);
    ensure(cmsSaveProfileToMem(profile.get(), bytes.data(), &size) != 0, "Little CMS saves sRGB");
    constexpr std::array<std::uint8_t, 12> first_of_2000{0x07, 0xd0, 0, 1, 0, 1};
    std::ranges::copy(first_of_2000, bytes.begin() + offsetof(cmsICCHeader, date));
    return Blob(std::as_bytes(std::span(bytes)));
  }

  /// Makes a transform without optimisation, which would make our table a sampling of another
  /// table.
  CmsTransform transform(const CmsProfile& from, const CmsProfile& to,
                         cmsUInt32Number intent) const {
    const auto format = [](const CmsProfile& profile) {
      return cmsFormatterForColorspaceOfProfile(profile.get(), sizeof(std::uint16_t), 0);
    };
    return CmsTransform(cmsCreateTransformTHR(context_.get(), from.get(), format(from), to.get(),
                                              format(to), intent, cmsFLAGS_NOOPTIMIZE));
  }

 private:
  std::string complaint_ = "it is no ICC profile";
  CmsOwned<cmsContext, cmsDeleteContext> context_;
};

/// Returns the profile's colour model, if it describes a grey, RGB or CMYK device or space.
std::optional<Colour> colour_of_profile(const CmsProfile& profile) {
  const cmsProfileClassSignature kind = cmsGetDeviceClass(profile.get());
  if (kind == cmsSigLinkClass || kind == cmsSigAbstractClass || kind == cmsSigNamedColorClass) {
    return std::nullopt;
  }
  switch (cmsGetColorSpace(profile.get())) {
    case cmsSigGrayData:
      return Colour::grey;
    case cmsSigRgbData:
      return Colour::rgb;
    case cmsSigCmykData:
      return Colour::cmyk;
    default:
      return std::nullopt;
  }
}

CmsProfile open_source_profile(const Cms& cms, const IccConversion& conversion) {
  if (conversion.source.empty()) {
    return conversion.colour == Colour::grey ? cms.srgb_grey() : cms.open(cms.srgb_bytes());
  }
  CmsProfile profile = cms.open(conversion.source);
  if (!profile) {
    fail(ErrorKind::file, "the image's profile cannot be read ({}); embed a sound one",
         cms.complaint());
  }
  return profile;
}

/// The lightness of the colour whose samples are all half of white, from 0 to 100.
double middle_lightness(const Cms& cms, const CmsProfile& source) {
  const CmsTransform to_lab = cms.transform(source, cms.lab(), INTENT_RELATIVE_COLORIMETRIC);
  if (!to_lab) {
    fail(ErrorKind::file, "the image's profile cannot be used ({}); embed a sound one",
         cms.complaint());
  }
  constexpr std::array<std::uint16_t, 4> middle{0x8000, 0x8000, 0x8000, 0x8000};
  std::array<std::uint16_t, 3> lab{};
  cmsDoTransform(to_lab.get(), middle.data(), lab.data(), 1);
  return 100 * lab[0] / cms_white;
}

int grid_points(Colour colour) {
  if (colour == Colour::grey) {
    return 4 * 255 + 1;
  }
  return colour == Colour::rgb ? 33 : 17;
}

std::vector<std::uint16_t> grid_samples(const ColourTable& table, int bands) {
  std::vector<std::uint16_t> axis(table.points);
  for (int point = 0; point < table.points; ++point) {
    const double place = point / (table.points - 1.0);
    axis[point] = static_cast<std::uint16_t>(
        std::lround(cms_white * (table.by_roots ? place * place : place)));
  }
  const auto count = static_cast<std::size_t>(std::llround(std::pow(table.points, bands)));
  std::vector<std::uint16_t> samples;
  samples.reserve(count * bands);
  for (std::size_t index = 0; index < count; ++index) {
    std::size_t rest = index;
    for (int band = 0; band < bands; ++band) {
      samples.push_back(axis[rest % axis.size()]);
      rest /= axis.size();
    }
  }
  return samples;
}

void fill_colour_table(ColourTable& table, const CmsTransform& transform, int source_bands,
                       int profile_bands) {
  const std::vector<std::uint16_t> samples = grid_samples(table, source_bands);
  const std::size_t count = samples.size() / source_bands;
  std::vector<std::uint16_t> results(count * bands_of(table.colour));
  std::vector<std::uint16_t> colours;
  for (const std::uint16_t sample : samples) {
    colours.insert(colours.end(), profile_bands / source_bands, sample);
  }
  cmsDoTransform(transform.get(), colours.data(), results.data(),
                 static_cast<cmsUInt32Number>(count));
  table.is_identity = std::ranges::equal(samples, results, [](int before, int after) {
    constexpr int two_8_bit_steps = 2 * 257;
    return std::abs(after - before) <= two_8_bit_steps;
  });
  table.values.reserve(results.size());
  for (const std::uint16_t result : results) {
    table.values.push_back(result / cms_white);
  }
}

}  // namespace

// The order is that of the ICC's intent numbers.
std::vector<std::string> icc_intents() {
  return {"perceptual", "relative", "saturation", "absolute"};
}

bool is_profile_of_other_colour(const Blob& profile, Colour colour) {
  Cms cms;
  const CmsProfile opened = profile.empty() ? nullptr : cms.open(profile);
  if (!opened) {
    return false;
  }
  const std::optional<Colour> described = colour_of_profile(opened);
  return described != colour && (described != Colour::rgb || colour != Colour::grey);
}

Blob srgb_grey_profile() {
  Cms cms;
  return Cms::bytes_of(cms.srgb_grey());
}

ColourTable make_colour_table(const IccConversion& conversion) {
  Cms cms;
  const CmsProfile source = open_source_profile(cms, conversion);
  // The middle lightness is 61 for a gamma of 1.8, and 76 for linear light.
  constexpr double nearly_linear_lightness = 65;
  ColourTable table{.points = grid_points(conversion.colour),
                    .by_roots = middle_lightness(cms, source) > nearly_linear_lightness &&
                                conversion.colour != Colour::cmyk,
                    .profile = conversion.target.empty() ? cms.srgb_bytes() : conversion.target};

  const CmsProfile target = cms.open(table.profile);
  if (!target) {
    fail(ErrorKind::job,
         "the file that `to` names cannot be read ({}); give srgb or an ICC profile",
         cms.complaint());
  }
  const std::optional<Colour> colour = colour_of_profile(target);
  if (!colour) {
    fail(ErrorKind::job,
         "the profile that `to` names is not of a grey, RGB or CMYK space; give one that is");
  }
  table.colour = *colour;

  const std::vector<std::string> intents = icc_intents();
  const auto intent = std::ranges::find(intents, conversion.intent) - intents.begin();
  const CmsTransform transform =
      cms.transform(source, target, static_cast<cmsUInt32Number>(intent));
  if (!transform) {
    fail(ErrorKind::job,
         "nothing can be converted to the profile that `to` names ({}); give one for a display or "
         "a printer",
         cms.complaint());
  }
  fill_colour_table(table, transform, bands_of(conversion.colour),
                    bands_of(colour_of_profile(source).value_or(conversion.colour)));
  return table;
}

}  // namespace millrace::stages
