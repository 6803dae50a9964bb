#pragma once

#include <span>
#include "core/pixel_view.hpp"
#include "formats/jpeg2000/decoder.hpp"
#include "formats/jpeg2000/description.hpp"

// The step from the samples of components to the pixels of the image.
namespace millrace::formats::jpeg2000 {

/// The samples of a component that make the pixels in `rect`. A pixel takes the sample at or before
/// its position, or else the component's first.
Rect samples_for(const Description& description, const Component& component, const Rect& rect);

/// Fills `pixels` from components that each hold at least samples_for() its rectangle. It repeats
/// subsampled samples, looks up the palette, converts YCbCr, stretches and interleaves.
void make_pixels(const Description& description, std::span<const Samples> components,
                 const PixelView& pixels);

}  // namespace millrace::formats::jpeg2000
