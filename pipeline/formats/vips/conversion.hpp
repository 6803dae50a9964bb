#pragma once

#include <memory>

#include "formats/adapters.hpp"
#include "formats/dataset.hpp"
#include "formats/vips/savers.hpp"

// Most formats cannot say that samples are indices, that alpha is associated, or that white is
// less than the largest value. Such pixels are converted as they are written, and look the same.
namespace millrace::formats::vips {

struct Conversion {
  ImageInfo written;       ///< The image as the file holds it.
  PixelFunction function;  ///< Empty if the pixels are written as they are.
  Revision revision = Revision::first;
};

Conversion conversion_for(const Saver& saver, const ImageInfo& info);

/// Passes each block through the conversion's function, and on to `sink`.
std::unique_ptr<DatasetWriter> converting(std::unique_ptr<DatasetWriter> sink,
                                          const Conversion& conversion);

}  // namespace millrace::formats::vips
