#include <utility>

#include "core/image_info.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/tiff/driver.hpp"
#include "formats/tiff/metadata_tags.hpp"
#include "formats/vips/embedding.hpp"
#include "formats/vips/loaders.hpp"
#include "plan/describe.hpp"
#include "tests/fuzz/targets/common.hpp"
#include "tests/fuzz/targets/targets.hpp"

namespace millrace::fuzz {
namespace {

/// Bytes of no known format go to the parsers of packets.
ImageInfo read_metadata(std::string_view bytes) {
  ImageInfo info{.size = {64, 48}, .bands = 3, .colour = Colour::rgb};
  const storage::File file = file_in_memory(bytes);
  if (formats::tiff::recognises(file)) {
    const formats::IfdReader reader(file.duplicate());
    formats::tiff::read_metadata_tags(formats::Ifd(reader), info);
    return info;
  }
  const auto loaders = formats::vips::all_loaders();
  const auto loader = std::ranges::find_if(
      loaders, [&](const auto& each) { return each.recognises(bytes.substr(0, 32)); });
  if (loader != loaders.end()) {
    info.metadata = loader->inspect(file).metadata;
    const Blob exif = std::exchange(info.metadata.exif, {});
    const formats::IfdReader reader(exif.text());
    formats::read_exif(formats::Ifd(reader), info);
    return info;
  }
  formats::tiff::read_gdal_metadata(bytes, info.bands, info.metadata);
  info.metadata.xmp = Blob(bytes);
  info.metadata.iptc = formats::iptc_records(bytes);
  return info;
}

void write_metadata(const ImageInfo& info) {
  formats::IfdWriter directory(false);
  formats::tiff::set_level_tags(directory, info);
  formats::tiff::set_metadata_tags(directory, info);
  directory.serialise(8);
  formats::exif_block(info, true);
  formats::vips::embed_in_jpeg("\xFF\xD8", info);
  if (info.bands <= 4) {
    formats::vips::png_start(info);
  }
  info.metadata.georeferencing.crs_name();
}

}  // namespace

void try_metadata(std::string_view bytes) {
  const ImageInfo info = read_metadata(bytes);
  write_metadata(info);
  write_metadata(
      resized(cropped(oriented(info, info.metadata.orientation), {3, 5, 30, 20}), {7, 9}));

  static const job::Job combining = checked({.text = R"(
      inputs: {a: {path: a.tif, unscale: true}, b: b.tif}
      stages: [expr: a + b]
      output: out.tif)"})
                                        .job(0);
  plan::describe(combining, {info, resized(resized(info, {7, 9}), info.size)});
}

}  // namespace millrace::fuzz
