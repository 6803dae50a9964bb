#include "libtiff_oracle.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

int format_tag_of(const SampleTraits& sample) {
  if (sample.name.starts_with("float")) {
    return SAMPLEFORMAT_IEEEFP;
  }
  return sample.name.starts_with("uint") ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_INT;
}

Grid segments_of(const TiffHandle& tiff, Size image) {
  if (TIFFIsTiled(tiff.get()) != 0) {
    return {image,
            {tag_of<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH),
             tag_of<std::uint32_t>(tiff, TIFFTAG_TILELENGTH)}};
  }
  return {image, {image.width, tag_of<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP)}};
}

}  // namespace

TiffHandle open_with_libtiff(const std::filesystem::path& path, const char* mode) {
  // The handler is replaced only for this call, so that a warning from the code under test would
  // still be seen.
  const TIFFErrorHandler earlier = TIFFSetWarningHandler(nullptr);
  TiffHandle tiff(TIFFOpen(path.c_str(), mode), TIFFClose);
  TIFFSetWarningHandler(earlier);
  REQUIRE(tiff);
  return tiff;
}

TiffHandle start_with_libtiff(const std::filesystem::path& path, const ImageInfo& info,
                              const TiffStyle& style) {
  TiffHandle tiff = open_with_libtiff(path, style.mode);
  const auto set = [&](std::uint32_t tag, std::int64_t value) {
    REQUIRE(TIFFSetField(tiff.get(), tag, static_cast<int>(value)) == 1);
  };
  set(TIFFTAG_IMAGEWIDTH, info.size.width);
  set(TIFFTAG_IMAGELENGTH, info.size.height);
  set(TIFFTAG_SAMPLESPERPIXEL, info.bands);
  set(TIFFTAG_BITSPERSAMPLE, 8 * traits(info.type).bytes);
  set(TIFFTAG_SAMPLEFORMAT, format_tag_of(traits(info.type)));
  set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  set(TIFFTAG_PHOTOMETRIC, info.colour == Colour::rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  set(TIFFTAG_COMPRESSION, style.compression);
  if (style.predictor != PREDICTOR_NONE) {
    set(TIFFTAG_PREDICTOR, style.predictor);
  }
  if (style.tile.area() > 0) {
    set(TIFFTAG_TILEWIDTH, style.tile.width);
    set(TIFFTAG_TILELENGTH, style.tile.height);
  } else {
    set(TIFFTAG_ROWSPERSTRIP, style.rows_per_strip);
  }
  if (style.set_more_tags) {
    style.set_more_tags(tiff.get());
  }
  return tiff;
}

void write_with_libtiff(const std::filesystem::path& path, const Picture& picture,
                        const TiffStyle& style) {
  const TiffHandle tiff = start_with_libtiff(path, picture.info, style);
  const Grid grid = segments_of(tiff, picture.info.size);
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const bool is_planar = tag_of<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int layers = is_planar ? picture.info.bands : 1;
  const std::int64_t pixel_bytes = picture.info.pixel_bytes() / layers;
  const std::int64_t pitch_bytes = grid.block.width * pixel_bytes;
  for (std::uint32_t index = 0; index < layers * grid.count(); ++index) {
    const PixelView part = picture.view().subview(grid.rect(index % grid.count()));
    std::vector<std::byte> data(pitch_bytes * (tiled ? grid.block.height : part.rect.height));
    for (std::int64_t y = 0; y < part.rect.height; ++y) {
      const std::byte* row = part.row(y) + index / grid.count() * pixel_bytes;
      for (std::int64_t x = 0; x < part.rect.width; ++x) {
        std::copy_n(row + x * part.pixel_bytes, pixel_bytes,
                    &data[y * pitch_bytes + x * pixel_bytes]);
      }
    }
    const auto write = tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
    REQUIRE(write(tiff.get(), index, data.data(), std::ssize(data)) > 0);
  }
}

Picture read_with_libtiff(const std::filesystem::path& path) {
  const TiffHandle tiff = open_with_libtiff(path);
  ImageInfo info{.size = {tag_of<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH),
                          tag_of<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH)},
                 .bands = tag_of<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL)};
  for (const SampleTraits& sample : sample_types()) {
    if (tag_of<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE) == 8 * sample.bytes &&
        tag_of<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT) == format_tag_of(sample)) {
      info.type = sample.type;
    }
  }
  Picture picture = Picture::blank(info);
  const Grid grid = segments_of(tiff, info.size);
  std::vector<std::byte> data(grid.block.area() * info.pixel_bytes());
  const auto read = TIFFIsTiled(tiff.get()) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  for (std::uint32_t index = 0; index < grid.count(); ++index) {
    REQUIRE(read(tiff.get(), index, data.data(), std::ssize(data)) > 0);
    copy_overlap(
        {data.data(), grid.rect(index), info.pixel_bytes(), grid.block.width * info.pixel_bytes()},
        picture.view());
  }
  return picture;
}

void set_text_tag(TIFF* tiff, std::uint32_t tag, const char* text) {
  const TIFFFieldInfo field{
      tag, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_ASCII, FIELD_CUSTOM, 1, 0, const_cast<char*>("Text")};
  TIFFMergeFieldInfo(tiff, &field, 1);
  REQUIRE(TIFFSetField(tiff, tag, text) == 1);
}

}  // namespace millrace::test
