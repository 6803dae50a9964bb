#pragma once

#include <memory>

#include "formats/dataset.hpp"
#include "formats/vips/loaders.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {

std::unique_ptr<Dataset> open_image(storage::File file, const Loader& loader,
                                    const ReadOptions& options);

}  // namespace millrace::formats::vips
