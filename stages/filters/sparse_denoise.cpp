#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Patches start at every multiple of the stride that lets them overlap the image.
struct PatchGrid {
  int patch_px = 0;
  int stride_px = 0;

  /// How far before the image the first patch starts.
  int margin_px() const { return (patch_px - 1) / stride_px * stride_px; }

  /// The patches that cover any of the pixels.
  Rect patches_of(const Rect& pixels) const {
    const auto first = [&](std::int64_t at) {
      return (at + margin_px() - patch_px + stride_px) / stride_px;
    };
    const auto end = [&](std::int64_t at) { return (at - 1 + margin_px()) / stride_px + 1; };
    return {first(pixels.x), first(pixels.y), end(pixels.right()) - first(pixels.x),
            end(pixels.bottom()) - first(pixels.y)};
  }

  /// The pixels of the patches, and enough more of the image for a mirrored edge.
  Rect pixels_of(const Rect& patches, Size image) const {
    const Rect covered{patches.x * stride_px - margin_px(), patches.y * stride_px - margin_px(),
                       (patches.width - 1) * stride_px + patch_px,
                       (patches.height - 1) * stride_px + patch_px};
    const std::int64_t left = std::min(covered.x, image.width - patch_px);
    const std::int64_t top = std::min(covered.y, image.height - patch_px);
    return {left, top, std::max<std::int64_t>(covered.right(), patch_px) - left,
            std::max<std::int64_t>(covered.bottom(), patch_px) - top};
  }
};

/// Returns cosines of unit length, one after another. All but the first have a mean of zero.
std::vector<double> cosine_waves(int waves, std::size_t patch_px) {
  std::vector<double> basis(waves * patch_px);
  for (int index = 0; index < waves; ++index) {
    const std::span wave = std::span(basis).subspan(index * patch_px, patch_px);
    for (int at = 0; at < std::ssize(wave); ++at) {
      wave[at] = std::cos(std::numbers::pi * at * index / waves);
    }
    const double mean =
        index == 0 ? 0 : std::reduce(wave.begin(), wave.end()) / static_cast<double>(patch_px);
    std::ranges::for_each(wave, [mean](double& value) { value -= mean; });
    const double length =
        std::sqrt(std::inner_product(wave.begin(), wave.end(), wave.begin(), 0.0));
    std::ranges::for_each(wave, [length](double& value) { value /= length; });
  }
  return basis;
}

std::vector<double> inner_products(const std::vector<double>& basis, std::ptrdiff_t patch_px) {
  std::vector<double> products;
  for (auto one = basis.begin(); one != basis.end(); one += patch_px) {
    for (auto other = basis.begin(); other != basis.end(); other += patch_px) {
      products.push_back(std::inner_product(one, one + patch_px, other, 0.0));
    }
  }
  return products;
}

NodeId add_pursuit(Context& context, const PatchGrid& grid, int alpha_band) {
  const ImageInfo& info = context.input().info;
  const int area = grid.patch_px * grid.patch_px;
  const int waves = static_cast<int>(std::ceil(std::sqrt(context.arguments().number("atoms"))));
  const int most_atoms = std::min(area, waves * waves) - 1;
  const std::vector<double> basis = cosine_waves(waves, grid.patch_px);
  constexpr double noise_gain = 1.15;
  const double allowed_energy =
      area * std::pow(noise_gain * context.arguments().number("noise"), 2);

  constexpr double usual_atoms = 8;
  const double match_operations = 2.0 * waves * grid.patch_px * (grid.patch_px + waves);
  // The scratch holds the arrays of a Pursuit in kernels/filters/pursuit.cl.
  const std::int64_t scratch_floats =
      area + grid.patch_px + 2 * most_atoms + most_atoms * (most_atoms + 1) / 2;
  const Call call{
      .file = "pursuit",
      .function = "pursue_patch",
      .arguments = {info.bands, alpha_band, grid.patch_px, grid.stride_px, grid.margin_px(), waves,
                    basis, inner_products(basis, grid.patch_px), most_atoms, allowed_energy},
      .cost = 4 * usual_atoms * match_operations / area,
      .routine = Routine{.scratch_floats = scratch_floats}};
  const Operand window{
      context.input().node,
      [grid, size = info.size](const Rect& patches) { return grid.pixels_of(patches, size); },
      edge_argument(context)};
  return context.add(grid.patches_of(Rect::of(info.size)).size(), info.bands * area, {window},
                     call);
}

Image build_sparse_denoise(Context& context) {
  const Image& input = context.input();
  const PatchGrid grid{static_cast<int>(context.arguments().integer("patch")),
                       static_cast<int>(context.arguments().integer("stride"))};
  if (grid.stride_px > grid.patch_px) {
    fail(ErrorKind::job, "a stride of {} leaves gaps between patches of {}", grid.stride_px,
         grid.patch_px);
  }
  const int alpha_band = alpha_band_of(input.info);
  const Operand patches{add_pursuit(context, grid, alpha_band),
                        [grid](const Rect& pixels) { return grid.patches_of(pixels); }};
  const double overlap = std::ceil(static_cast<double>(grid.patch_px) / grid.stride_px);
  return input.filtered_by(
      context.add({{input.node}, patches},
                  {"sparse_denoise",
                   "subtract_residuals",
                   {input.info.bands, alpha_band, grid.patch_px, grid.stride_px, grid.margin_px()},
                   20 * overlap * overlap}));
}

}  // namespace

Definition sparse_denoise_stage() {
  return {.name = "sparse_denoise",
          .summary = "Removes noise by rebuilding each patch from a few cosine patterns",
          .parameters = {{.name = "noise",
                          .help = "Its standard deviation, in sample values",
                          .required = true,
                          .minimum = 0,
                          .above_minimum = true},
                         {.name = "patch",
                          .kind = Kind::integer,
                          .help = "The side of a patch",
                          .fallback = 8.0,
                          .minimum = 2,
                          .maximum = 16},
                         {.name = "atoms",
                          .kind = Kind::integer,
                          .help = "The patterns to choose from; rounded up to a square number",
                          .fallback = 256.0,
                          .minimum = 4,
                          .maximum = 1024},
                         {.name = "stride",
                          .kind = Kind::integer,
                          .help = "Pixels from one patch to the next",
                          .fallback = 2.0,
                          .minimum = 1,
                          .maximum = 16},
                         edge_parameter()},
          .same_as =
              "Orthogonal matching pursuit over an overcomplete DCT, after Elad and Aharon (2006)",
          .examples = {"{noise: 45, patch: 5, atoms: 36, stride: 3, edge: mirror}"},
          .build = skipping_masked_pixels(build_sparse_denoise, MaskBand::unchanged)};
}

}  // namespace millrace::stages
