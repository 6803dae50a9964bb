#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/source.hpp"
#include "io/vips/loaders.hpp"

namespace millrace::io::vips {

std::unique_ptr<ImageFile> open_image(File file, const Loader& loader, const ReadOptions& options);

}  // namespace millrace::io::vips
