#include "io/source.hpp"

#include <utility>

#include "io/file.hpp"
#include "io/tiff/tiff_source.hpp"
#include "io/vips/vips_source.hpp"

namespace millrace::io {

std::unique_ptr<ImageFile> open_image(const std::filesystem::path& path,
                                      const ReadOptions& options) {
  File file = File::open_for_reading(path);
  return tiff::recognises(file) ? tiff::open_image(std::move(file), options)
                                : vips::open_image(std::move(file), options);
}

}  // namespace millrace::io
