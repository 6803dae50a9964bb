#include "io/source.hpp"

#include <utility>

#include "io/file.hpp"
#include "io/tiff/tiff_source.hpp"

namespace millrace::io {

std::unique_ptr<Source> open_source(const std::filesystem::path& path) {
  File file = File::open_for_reading(path);
  if (!tiff::recognises(file)) {
    file.fail("is not a TIFF file");
  }
  return tiff::open_source(std::move(file));
}

}  // namespace millrace::io
