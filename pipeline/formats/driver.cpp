#include "formats/driver.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "formats/jpeg2000/driver.hpp"
#include "formats/tiff/driver.hpp"
#include "formats/vips/driver.hpp"
#include "formats/vips/loaders.hpp"

namespace millrace::formats {

const DriverTable& builtin_drivers() {
  static const DriverTable table({
      vips::lookalike_slide_reader(),
      tiff::driver(),
      vips::reader("PNG"),
      vips::reader("JPEG"),
      vips::reader("PNM"),
      vips::reader("WebP"),
      vips::reader("GIF"),
      vips::reader("BMP"),
      vips::reader("HEIF"),
      jpeg2000::driver(),
      vips::reader("JPEG XL"),
      vips::writer("PNG"),
      vips::writer("JPEG"),
      vips::writer("WebP"),
      vips::writer("AVIF"),
      vips::writer("HEIC"),
      vips::writer("JPEG XL"),
      vips::writer("GIF"),
      vips::writer("JPEG 2000"),
      vips::writer("PPM"),
      vips::writer("PGM"),
      vips::slide_reader(),
  });
  return table;
}

const std::vector<std::string>& untrusted_loaders() {
  return vips::untrusted_loaders();
}

namespace {

using namespace std::string_view_literals;

constexpr std::string_view by_gdal = "gdal_translate IN OUT.tif";
constexpr std::string_view by_libvips = "vips copy IN OUT.tif";
constexpr std::string_view by_bio_formats = "bfconvert IN OUT.ome.tif";
constexpr std::string_view by_image_magick = "convert IN OUT.tif";
constexpr std::string_view by_libraw = "dcraw_emu -T -6 IN";
constexpr std::string_view by_ffmpeg = "ffmpeg -i IN OUT%04d.png";

/// The offset for a text format, whose magic may follow a declaration or a comment.
constexpr std::size_t anywhere = std::string_view::npos;

/// A format that people will try and Millrace does not read, and a command that converts it.
struct ForeignFormat {
  std::size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view command;
};

/// The first match counts.
constexpr auto foreign_formats = std::to_array<ForeignFormat>({
    {0, "%PDF", "PDF", by_libvips},
    {anywhere, "<VRTDataset", "VRT", by_gdal},
    {anywhere, "<svg", "SVG", by_libvips},
    {0, "<?xml", "XML", by_gdal},
    {0, "CDF", "NetCDF", by_gdal},
    {0, "\x89HDF", "HDF5 or NetCDF-4", by_gdal},
    {0, "\x0E\x03\x13\x01", "HDF4", by_gdal},
    {anywhere, "\"zarr_format\"", "Zarr", by_gdal},
    {0, "GRIB", "GRIB", by_gdal},
    {0, "EHFA_HEADER_TAG", "Erdas Imagine (IMG)", by_gdal},
    {0, "ENVI", "ENVI", by_gdal},
    {0, "e\x02", "ECW", by_gdal},
    {0, "e\x03", "ECW", by_gdal},
    {0, "msid", "MrSID", by_gdal},
    {0, "NITF", "NITF", by_gdal},
    {0, "SQLite format 3", "GeoPackage or MBTiles", by_gdal},
    {0, "ncols", "Esri ASCII grid", by_gdal},
    {0, "NCOLS", "Esri ASCII grid", by_gdal},
    {0, "SIMPLE  =", "FITS", by_gdal},
    {0, "\x76\x2F\x31\x01", "OpenEXR", by_gdal},
    {0, "ZISRAWFILE", "Zeiss CZI", by_bio_formats},
    {0, "\xDA\xCE\xBE\x0A", "Nikon ND2", by_bio_formats},
    {0, "\x70\0\0\0"sv, "Leica LIF", by_bio_formats},
    {128, "DICM", "DICOM", by_bio_formats},
    {208, "MAP ", "MRC", by_bio_formats},
    {344, "n+1", "NIfTI", by_bio_formats},
    {0, "NRRD", "NRRD", by_bio_formats},
    {4, "ftypcrx ", "camera raw (CR3)", by_libraw},
    {6, "HEAPCCDR", "camera raw (CRW)", by_libraw},
    {0, "FUJIFILMCCD-RAW", "camera raw (RAF)", by_libraw},
    {0, "IIR", "camera raw (ORF)", by_libraw},
    {0, "MMOR", "camera raw (ORF)", by_libraw},
    {0, "IIU\0"sv, "camera raw (RW2)", by_libraw},
    {4, "ftyp", "video or an image sequence", by_ffmpeg},
    {8, "AVI ", "video", by_ffmpeg},
    {0, "8BPS", "Photoshop (PSD)", by_image_magick},
    {0, "#?RADIANCE", "Radiance HDR", "vips rad2float IN OUT.tif"},
    {0, "PF\n", "PFM", by_image_magick},
    {0, "Pf\n", "PFM", by_image_magick},
    {0, "P7\n", "PAM", by_image_magick},
    {0, "PK\x03\x04", "a ZIP archive", "unzip IN"},
    {0, "\x1F\x8B", "a gzip archive", "gunzip IN"},
});

[[noreturn]] void refuse_format(const std::string& path, std::string_view name,
                                std::string_view command) {
  fail(ErrorKind::file, "{}: {} is not supported; convert it with `{}`", path, name, command);
}

/// ENVI's samples have no magic of their own, only a header beside them.
bool has_envi_header(const std::filesystem::path& path) {
  const auto is_header = [](const std::filesystem::path& header) {
    std::error_code unreadable;
    return std::filesystem::is_regular_file(header, unreadable) &&
           storage::File::open_for_reading(header).peek(0, 4) == "ENVI";
  };
  return is_header(path.string() + ".hdr") ||
         is_header(std::filesystem::path(path).replace_extension(".hdr"));
}

void refuse_foreign_format(const OpenRequest& request) {
  const std::string& name = request.location.name();
  if (has_envi_header(name)) {
    refuse_format(name, "ENVI", by_gdal);
  }
  const std::string_view start = request.first_bytes;
  for (const ForeignFormat& format : foreign_formats) {
    if (format.offset == anywhere
            ? start.find(format.magic) != std::string_view::npos
            : start.substr(std::min(format.offset, start.size())).starts_with(format.magic)) {
      refuse_format(name, format.name, format.command);
    }
  }
}

void refuse_foreign_folder(const std::filesystem::path& path) {
  std::error_code unreadable;
  for (const char* mark : {".zarray", ".zgroup", "zarr.json"}) {
    if (std::filesystem::exists(path / mark, unreadable)) {
      refuse_format(path.string(), "Zarr", by_gdal);
    }
  }
}

/// A driver's dataset, with a watch on the files that it reads.
class WatchedDataset final : public Dataset {
 public:
  WatchedDataset(storage::FileWatch watch, std::unique_ptr<Dataset> dataset)
      : watch_(std::move(watch)), dataset_(std::move(dataset)) {}

  const Planes& planes() const override { return dataset_->planes(); }
  std::unique_ptr<BlockSource> open_plane(std::int64_t page) override {
    return dataset_->open_plane(page);
  }
  void check_unchanged() const override { watch_.check(); }

 private:
  storage::FileWatch watch_;
  std::unique_ptr<Dataset> dataset_;
};

[[noreturn]] void fail_unable(const Driver& driver, std::string_view action) {
  fail(ErrorKind::internal, "the {} driver cannot {}", driver.traits().name, action);
}

}  // namespace

std::unique_ptr<Dataset> Driver::open(OpenRequest /*request*/) const {
  fail_unable(*this, "read");
}

std::unique_ptr<DatasetWriter> Driver::create(const storage::Location& /*output*/,
                                              const Stack& /*stack*/,
                                              const OutputFormat& /*format*/) const {
  fail_unable(*this, "write");
}

std::unique_ptr<BlockSink> Driver::create_part_sink(PartFile& /*part*/, const Address& /*address*/,
                                                    const storage::Location& /*output*/,
                                                    const ImageInfo& /*info*/,
                                                    const OutputFormat& /*format*/) const {
  fail_unable(*this, "write parts");
}

BlockLayout Driver::block_layout(const storage::Location& /*output*/, const ImageInfo& /*info*/,
                                 const OutputFormat& /*format*/, Layer /*layer*/) const {
  fail_unable(*this, "write");
}

BlockLayout Driver::layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer layer) const {
  if (format.layout != Layout::plain && !abilities().holds_levels) {
    fail(ErrorKind::job, "{}: only a TIFF has a layout with levels; remove it, or write a .tif",
         output.name());
  }
  const bool is_cog = format.layout == Layout::cog;
  if (format.is_stack && (is_cog || !abilities().holds_planes)) {
    fail(ErrorKind::job,
         "{}: the input has several planes, and {} holds one; put {{page}} in the path, give the "
         "input a page, or write a {}",
         output.name(), is_cog ? "a COG" : "this format", is_cog ? "pyramid" : ".tif");
  }
  return block_layout(output, info, format, layer);
}

std::vector<std::string> Driver::losses(const storage::Location& output, const ImageInfo& info,
                                        const OutputFormat& format) const {
  std::vector<std::string> warnings;
  if (std::ranges::none_of(layers(output, info, format), &Layer::is_mask) && info.masked) {
    warnings.push_back(fmt::format(
        "{}: it holds neither a mask nor alpha, so masked pixels will be 0", output.name()));
  }
  if (!info.metadata.palette.empty() && !info.metadata.png.palette_alpha.empty() &&
      !abilities().holds_palette_alpha) {
    warnings.push_back(
        fmt::format("{}: it cannot hold the palette's transparency; a .png can", output.name()));
  }
  if (const std::vector<std::string> lost = lost_metadata(info); !lost.empty()) {
    warnings.push_back(fmt::format("{}: {} cannot hold the image's {}; a .tif can", output.name(),
                                   traits_.name, fmt::join(lost, ", ")));
  }
  return warnings;
}

DriverTable DriverTable::with(Row row) const {
  DriverTable larger = *this;
  larger.rows_.insert(larger.rows_.begin(), std::move(row));
  return larger;
}

std::unique_ptr<Dataset> DriverTable::open(const storage::Location& input,
                                           const ReadOptions& options) const {
  refuse_foreign_folder(input.path());
  OpenRequest request{input, options, input.open()};
  storage::FileWatch watch(request.file);
  request.first_bytes = request.file.peek(0, 4 * kib);
  for (const Row& driver : rows_) {
    if (driver->recognises(request)) {
      for (const std::filesystem::path& path : driver->data_files(input.path())) {
        watch.add(path);
      }
      return std::make_unique<WatchedDataset>(std::move(watch), driver->open(std::move(request)));
    }
  }
  fail_unrecognised(request);
}

void DriverTable::fail_unrecognised(const OpenRequest& request) const {
  if (request.first_bytes.empty()) {
    request.file.fail("the file is empty");
  }
  refuse_foreign_format(request);
  std::string names;
  for (const Row& driver : rows_) {
    if (!driver->traits().input_extensions.empty()) {
      const char* separator = driver == rows_.back() ? " and " : ", ";
      names += (names.empty() ? "" : separator) + driver->traits().name;
    }
  }
  request.file.fail(
      "not a format that Millrace reads ({}{}); if it is an image, convert it with `vips copy IN "
      "OUT.tif` or `gdal_translate IN OUT.tif`",
      names,
      vips::is_allowed(vips::slide_loader, request.options) ? ""
                                                            : " with --allow-loaders openslide");
}

const Driver* DriverTable::find_writer(const std::filesystem::path& output) const {
  const std::string extension = lower_case(output.extension());
  const auto found = std::ranges::find_if(rows_, [&](const Row& driver) {
    return std::ranges::count(driver->traits().output_extensions, extension) > 0;
  });
  return found == rows_.end() ? nullptr : found->get();
}

const Driver& DriverTable::writer_for(const std::filesystem::path& output) const {
  if (const Driver* driver = find_writer(output)) {
    return *driver;
  }
  // The list has every extension of the first format, and the usual one of each other format.
  std::vector<std::string> listed;
  for (const Row& driver : rows_) {
    const std::vector<std::string>& extensions = driver->traits().output_extensions;
    if (listed.empty()) {
      listed = extensions;
    } else if (!extensions.empty()) {
      listed.push_back(extensions.front());
    }
  }
  fail(ErrorKind::job, "{}: the extension chooses the format, and must be one of {}",
       output.string(), fmt::join(listed, ", "));
}

std::vector<std::string> DriverTable::input_extensions() const {
  // No driver reads these two. They are listed to be refused by name, not passed over in silence.
  std::vector<std::string> all{".pfm", ".exr"};
  for (const Row& driver : rows_) {
    const std::vector<std::string>& extensions = driver->traits().input_extensions;
    all.insert(all.end(), extensions.begin(), extensions.end());
  }
  return all;
}

}  // namespace millrace::formats
