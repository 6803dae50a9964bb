#include "io/source.hpp"

#include <utility>

#include "io/file.hpp"
#include "io/tiff/tiff_source.hpp"
#include "io/vips/vips_source.hpp"

namespace millrace::io {

std::unique_ptr<Source> open_source(const std::filesystem::path& path) {
  File file = File::open_for_reading(path);
  return tiff::recognises(file) ? tiff::open_source(std::move(file))
                                : vips::open_source(std::move(file));
}

}  // namespace millrace::io
