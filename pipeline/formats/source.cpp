#include "formats/source.hpp"

#include <utility>

#include "formats/foreign_formats.hpp"
#include "formats/tiff/tiff_source.hpp"
#include "formats/vips/loaders.hpp"
#include "formats/vips/slide_source.hpp"
#include "formats/vips/vips_source.hpp"
#include "storage/file.hpp"

namespace millrace::formats {

std::unique_ptr<Dataset> open_image(const std::filesystem::path& path, const ReadOptions& options) {
  refuse_foreign_folder(path);
  storage::File file = storage::File::open_for_reading(path, options.sandbox.get());
  if (tiff::recognises(file)) {
    return tiff::is_vendor_slide(file) ? vips::open_slide(std::move(file), options)
                                       : tiff::open_image(std::move(file), options);
  }
  // The file that names a MIRAX slide is, by its content, the JPEG of a thumbnail.
  if (path.extension() == ".mrxs" || path.extension() == ".MRXS") {
    return vips::open_slide(std::move(file), options);
  }
  if (const vips::Loader* loader = vips::find_loader(file)) {
    return vips::open_image(std::move(file), *loader, options);
  }
  if (file.size_bytes() == 0) {
    file.fail("the file is empty");
  }
  const bool reads_slides = vips::is_allowed(vips::slide_loader, options);
  if (reads_slides && vips::is_slide(file, options)) {
    return vips::open_slide(std::move(file), options);
  }
  refuse_foreign_format(file);
  file.fail(
      "not a format that Millrace reads (TIFF, {} and slides{}); if it is an image, convert it "
      "with `vips copy IN OUT.tif` or `gdal_translate IN OUT.tif`",
      vips::loader_names(), reads_slides ? "" : " with --allow-loaders openslide");
}

}  // namespace millrace::formats
