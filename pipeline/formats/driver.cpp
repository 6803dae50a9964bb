#include "formats/driver.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.hpp"
#include "formats/foreign_formats.hpp"
#include "formats/gdal/datasets.hpp"
#include "formats/gdal/driver.hpp"
#include "formats/gdal/sidecars.hpp"
#include "formats/jpeg2000/driver.hpp"
#include "formats/parts.hpp"
#include "formats/tables/driver.hpp"
#include "formats/tiff/driver.hpp"
#include "formats/vips/driver.hpp"
#include "formats/vips/loaders.hpp"
#include "formats/zarr/driver.hpp"
#include "storage/remote_files.hpp"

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
      zarr::driver(),
      tables::csv_driver(),
      tables::geojson_driver(),
      vips::slide_reader(),
      gdal::driver(),
  });
  return table;
}

const std::vector<std::string>& untrusted_loaders() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all = vips::untrusted_loaders();
    all.emplace_back(gdal::loader_name);
    return all;
  }();
  return names;
}

namespace {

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

/// GDAL reads the sidecars of its own formats unasked.
std::vector<std::filesystem::path> sidecars_for(const Driver& driver,
                                                const storage::Location& input) {
  return driver.traits().is_gdal || driver.traits().is_folder ? std::vector<std::filesystem::path>()
                                                              : gdal::find_sidecars(input);
}

/// The files that an input names. A server's job must not even ask for the version of a URL that
/// it may not read.
std::vector<std::filesystem::path> data_files_for(const Driver& driver,
                                                  const OpenRequest& request) {
  std::vector<std::filesystem::path> files = driver.data_files(request);
  if (const PathSandbox* sandbox = request.location.sandbox()) {
    std::erase_if(files, [&](const auto& path) {
      return is_url(path.native()) && !lies_under(path.native(), sandbox->readable);
    });
  }
  return files;
}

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

std::unique_ptr<PartWriter> Driver::create_part_writer(PartFile& /*part*/,
                                                       const storage::Location& /*output*/,
                                                       const Stack& /*stack*/,
                                                       const OutputFormat& /*format*/) const {
  fail_unable(*this, "write parts");
}

BlockLayout Driver::block_layout(const storage::Location& /*output*/, const ImageInfo& /*info*/,
                                 const OutputFormat& /*format*/, Layer /*layer*/) const {
  fail_unable(*this, "write");
}

BlockLayout Driver::layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer layer) const {
  if (format.layout == Layout::imagej && !abilities().is_hyperstack) {
    fail(ErrorKind::job, "{}: layout imagej is only for a .tif", output.name());
  }
  if (format.layout != Layout::plain && !abilities().holds_levels && !abilities().is_hyperstack) {
    fail(ErrorKind::job, "{}: only a TIFF has a layout with levels; remove it, or write a .tif",
         output.name());
  }
  if (!traits_.is_folder && (format.zarr_version || format.tile_z || format.shard_px ||
                             format.compression == Compression::blosc)) {
    fail(ErrorKind::job, "{}: zarr_version, tile_z, shard and blosc are only for a .zarr",
         output.name());
  }
  if (format.has_world_file && !info.metadata.georeferencing.transform) {
    fail(ErrorKind::job, "{}: the image has no transform to write to a world file", output.name());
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
  if (!info.metadata.georeferencing.wkt.empty() && !format.has_world_file &&
      !abilities().lists_objects) {
    warnings.push_back(fmt::format(
        "{}: the file cannot state the image's CRS; `world_file: true` writes it beside the file",
        output.name()));
  }
  ImageInfo in_file = info;
  in_file.metadata.georeferencing =
      format.has_world_file ? Georeferencing{} : info.metadata.georeferencing;
  if (const std::vector<std::string> lost = lost_metadata(in_file); !lost.empty()) {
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
  OpenRequest request{input, options, input.open()};
  storage::FileWatch watch(request.file);
  const Driver& driver = reader_for(request);
  if (!options.variable.empty() && !driver.traits().is_gdal && !driver.traits().is_folder) {
    fail(ErrorKind::job, "{}: {} has no variables, so leave that key out", input.name(),
         driver.traits().name);
  }
  std::vector<std::filesystem::path> sidecars = sidecars_for(driver, input);
  std::vector<std::filesystem::path> data_files = data_files_for(driver, request);
  if (storage::count_urls(data_files) > storage::most_compared_urls) {
    std::erase_if(data_files, [](const auto& path) { return is_url(path.native()); });
  }
  watch.add(input, data_files);
  watch.add(input, sidecars);
  if (driver.traits().is_folder) {
    watch.add(input, {&input.path(), 1});
  }
  return std::make_unique<WatchedDataset>(
      std::move(watch), gdal::open_with_sidecars(driver, std::move(request), std::move(sidecars)));
}

std::vector<std::filesystem::path> DriverTable::other_files(const storage::Location& input,
                                                            const ReadOptions& options) const {
  OpenRequest request{input, options, input.open()};
  const Driver& driver = reader_for(request);
  std::vector<std::filesystem::path> files = data_files_for(driver, request);
  std::ranges::move(sidecars_for(driver, input), std::back_inserter(files));
  return files;
}

const Driver& DriverTable::reader_for(OpenRequest& request) const {
  request.first_bytes = request.file.peek(0, 4 * kib);
  for (const Row& driver : rows_) {
    if (driver->recognises(request)) {
      return *driver;
    }
  }
  fail_unrecognised(request);
}

void DriverTable::fail_unrecognised(const OpenRequest& request) const {
  if (request.first_bytes.empty()) {
    request.file.fail("the file is empty");
  }
  refuse_foreign_format(request);
  const bool has_gdal = gdal::is_allowed(request.options) && gdal::is_installed();
  std::vector<std::string> names;
  for (const Row& driver : rows_) {
    const Driver::Traits& traits = driver->traits();
    if (traits.is_gdal ? has_gdal : !traits.input_extensions.empty()) {
      names.push_back(traits.name);
    }
  }
  request.file.fail(
      "not a format that Millrace reads ({} and {}{}); if it is an image, convert it with `vips "
      "copy IN OUT.tif`{}",
      fmt::join(names.begin(), names.end() - 1, ", "), names.back(),
      has_gdal || vips::is_allowed(vips::slide_loader, request.options)
          ? ""
          : " with --allow-loaders openslide",
      has_gdal ? "" : " or `gdal_translate IN OUT.tif`");
}

const Driver* DriverTable::find_writer(const std::filesystem::path& output) const {
  const std::string extension = lower_case(output.extension());
  const auto found = std::ranges::find_if(rows_, [&](const Row& driver) {
    return std::ranges::count(driver->traits().output_extensions, extension) > 0;
  });
  return found == rows_.end() ? nullptr : found->get();
}

const Driver& DriverTable::writer_for(const std::filesystem::path& output, Layout layout) const {
  if (const Driver* driver = find_writer(output)) {
    return driver->for_layout(layout);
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
       shown_path(output.native()), fmt::join(listed, ", "));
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
