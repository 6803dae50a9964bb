#include "formats/tiff/lab.hpp"

#include <lcms2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "formats/adapters.hpp"
#include "formats/tiff/words.hpp"

namespace millrace::formats::tiff {
namespace {

using Triple = std::array<float, 3>;
using LabTransform = std::shared_ptr<void>;

/// Threads can share it, since it has no cache.
LabTransform make_lab_transform() {
  using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
  const Profile lab(cmsCreateLab4Profile(nullptr), cmsCloseProfile);
  const Profile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  void* transform = cmsCreateTransform(lab.get(), TYPE_Lab_FLT, srgb.get(), TYPE_RGB_FLT,
                                       INTENT_RELATIVE_COLORIMETRIC, cmsFLAGS_NOCACHE);
  if (transform == nullptr) {
    throw std::bad_alloc();
  }
  return {transform, cmsDeleteTransform};
}

/// Lightness from 0 to 100, and a and b in their own units.
template <typename Sample>
Triple load_lab(const std::byte* pixel, int colours, bool has_signed_chroma) {
  Triple lab{};
  for (int band = 0; band < colours; ++band) {
    const auto sample = load<Sample>(pixel, band);
    if constexpr (std::is_floating_point_v<Sample>) {
      lab[band] = sample;
    } else {
      // 16-bit samples have 256 steps to one of 8 bits. ICCLab's white is 255 whole steps.
      constexpr float step = sizeof(Sample) == 1 ? 1 : 256;
      const float white = has_signed_chroma ? 256 * step - 1 : 255 * step;
      const float chroma = has_signed_chroma
                               ? static_cast<float>(static_cast<std::make_signed_t<Sample>>(sample))
                               : static_cast<float>(sample) - 128 * step;
      lab[band] = band == 0 ? static_cast<float>(sample) * 100 / white : chroma / step;
    }
  }
  return lab;
}

template <typename Sample>
PixelFunction lab_conversion(const ImageInfo& info, const Description& description) {
  return [transform = make_lab_transform(), samples = info.bands, bands = description.info.bands,
          white = static_cast<float>(info.white), is_signed = description.has_signed_chroma](
             const std::byte* from, std::byte* to, std::int64_t count) {
    const int colours = bands < 3 ? 1 : 3;
    const std::int64_t pixel_bytes = bands * std::int64_t{sizeof(Sample)};
    const std::int64_t bytes = count * samples * std::int64_t{sizeof(Sample)};
    std::memcpy(to, from, bytes);
    for (std::int64_t start = 0; start < bytes; start += pixel_bytes) {
      const Triple lab = load_lab<Sample>(from + start, colours, is_signed);
      Triple rgb{};
      cmsDoTransform(transform.get(), lab.data(), rgb.data(), 1);
      for (int band = 0; band < colours; ++band) {
        const float value = std::is_floating_point_v<Sample>
                                ? rgb[band]
                                : std::rint(std::clamp(rgb[band], 0.0F, 1.0F) * white);
        store(to + start, band, static_cast<Sample>(value));
      }
    }
  };
}

}  // namespace

std::unique_ptr<BlockSource> with_lab_as_srgb(std::unique_ptr<BlockSource> stored,
                                              const Description& description) {
  ImageInfo info = stored->header().info;
  info.icc_profile = {};
  info.metadata.forget_statistics();
  auto* conversion = &lab_conversion<float>;
  if (!traits(info.type).is_float) {
    conversion = info.type == SampleType::uint8 ? lab_conversion<std::uint8_t>
                                                : lab_conversion<std::uint16_t>;
  }
  return converted(std::move(stored), info, conversion(info, description));
}

}  // namespace millrace::formats::tiff
