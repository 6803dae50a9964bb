#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <string>

#include <vips/vips8>

// What libvips has of the cases in tools/benchmark/stage_cases.py.
namespace peer {

using vips::VImage;

inline VImage blur(const VImage& image, double sigma) {
  const double amplitude_at_three_sigma = std::exp(-4.5);
  return image.gaussblur(sigma, VImage::option()->set("min_ampl", amplitude_at_three_sigma));
}

inline VImage sharpen(const VImage& image) {
  VImage mask = VImage::new_matrixv(3, 3, -1., -1., -1., -1., 16., -1., -1., -1., -1.);
  mask.set("scale", 8);
  return image.conv(mask, VImage::option()->set("precision", VIPS_PRECISION_INTEGER));
}

inline VImage sepia(const VImage& image) {
  return image.recomb(VImage::new_matrixv(3, 3, .39, .77, .19, .35, .69, .17, .27, .53, .13))
      .cast(VIPS_FORMAT_UCHAR);
}

/// `profile` is the path of the one that icc converts to.
inline std::map<std::string, std::function<VImage(const VImage&)>> operations(
    const std::string& profile) {
  return {
      {"bands", [](const VImage& v) { return VImage::bandjoin({v[2], v[1], v[0]}); }},
      {"color_matrix", sepia},
      {"colorspace", [](const VImage& v) { return v.colourspace(VIPS_INTERPRETATION_LAB); }},
      {"convolve", sharpen},
      {"crop", [](const VImage& v) { return v.crop(100, 100, v.width() - 200, v.height() - 200); }},
      {"expr", [](const VImage& v) { return (v[0] - v[1]) / (v[0] + v[1] + 1); }},
      {"flip", [](const VImage& v) { return v.fliphor(); }},
      {"gamma", [](const VImage& v) { return v.gamma(VImage::option()->set("exponent", 2.2)); }},
      {"gaussian_blur", [](const VImage& v) { return blur(v, 5); }},
      {"icc",
       [=](const VImage& v) {
         return v.icc_transform(profile.c_str(), VImage::option()->set("input_profile", "srgb"));
       }},
      {"linearize", [](const VImage& v) { return v.colourspace(VIPS_INTERPRETATION_scRGB); }},
      {"median", [](const VImage& v) { return v.median(9); }},
      {"pad",
       [](const VImage& v) {
         return v.embed(100, 100, v.width() + 200, v.height() + 200,
                        VImage::option()->set("extend", VIPS_EXTEND_COPY));
       }},
      {"reduce", [](const VImage& v) { return VImage::bandrank({v, v, v}); }},
      {"resize", [](const VImage& v) { return v.resize(0.5); }},
      {"rotate", [](const VImage& v) { return v.rotate(30); }},
      {"stack", [](const VImage& v) { return v.bandjoin(v); }},
      {"unsharp", [](const VImage& v) { return (v + (v - blur(v, 3))).cast(VIPS_FORMAT_UCHAR); }}};
}

}  // namespace peer
