#include "formats/gdal/georeferencing.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <regex>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/tiff/metadata_tags.hpp"

namespace millrace::formats::gdal {
namespace {

/// A file in GDAL's memory, which is removed with this object.
class MemoryFile {
 public:
  MemoryFile() = default;
  explicit MemoryFile(std::string bytes) : bytes_(std::move(bytes)) {
    api().VSIFCloseL(api().VSIFileFromMemBuffer(name(), reinterpret_cast<GByte*>(bytes_.data()),
                                                bytes_.size(), FALSE));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { api().VSIUnlink(name()); }

  const char* name() const { return name_.c_str(); }

  std::string_view content() const {
    vsi_l_offset size = 0;
    const GByte* start = api().VSIGetMemFileBuffer(name(), &size, FALSE);
    return {reinterpret_cast<const char*>(start), size};
  }

 private:
  std::string name_ = fmt::format("/vsimem/millrace-{}.tif", fmt::ptr(this));
  std::string bytes_;
};

/// A GeoTIFF of one absent pixel.
std::string tiff_stating(const Georeferencing& ground) {
  constexpr std::int64_t directory_offset = 8;
  IfdWriter directory(false);
  directory.set_long(TIFFTAG_IMAGEWIDTH, 1);
  directory.set_long(TIFFTAG_IMAGELENGTH, 1);
  directory.set_shorts(TIFFTAG_BITSPERSAMPLE, {8});
  directory.set_shorts(TIFFTAG_PHOTOMETRIC, {PHOTOMETRIC_MINISBLACK});
  directory.set_long(TIFFTAG_STRIPOFFSETS, 0);
  directory.set_long(TIFFTAG_STRIPBYTECOUNTS, 0);
  tiff::set_geo_tags(directory, ground);
  return tiff_header(false, directory_offset) + directory.serialise(directory_offset);
}

OwnedDataset open_tiff(const MemoryFile& file) {
  constexpr std::array<const char*, 2> drivers{"GTiff"};
  OwnedDataset dataset(
      api().GDALOpenEx(file.name(), GDAL_OF_RASTER, drivers.data(), nullptr, nullptr));
  ensure(dataset != nullptr, "GDAL opens a GeoTIFF in memory");
  return dataset;
}

/// The keys and the RPC that GDAL writes to a GeoTIFF. Either argument may be null.
Georeferencing as_in_tiff(OGRSpatialReferenceH crs, CSLConstList rpc) {
  const ErrorTrap quiet;
  const ThreadOption no_sidecar("GDAL_PAM_ENABLED", "NO");
  const MemoryFile file;
  {
    const OwnedDataset dataset(api().GDALCreate(api().GDALGetDriverByName("GTiff"), file.name(), 1,
                                                1, 1, GDT_Byte, nullptr));
    ensure(dataset != nullptr, "GDAL makes a GeoTIFF in memory");
    api().GDALSetSpatialRef(dataset.get(), crs);
    api().GDALSetMetadata(dataset.get(), rpc, "RPC");
  }
  Georeferencing ground;
  const IfdReader reader(file.content());
  tiff::read_geo_tags(Ifd(reader), ground);
  return ground;
}

OwnedCrs with_easting_first(OGRSpatialReferenceH owned) {
  if (owned != nullptr) {
    api().OSRSetAxisMappingStrategy(owned, OAMS_TRADITIONAL_GIS_ORDER);
  }
  return OwnedCrs(owned);
}

std::string take_text(char* allocated) {
  const std::string text = allocated == nullptr ? "" : allocated;
  api().VSIFree(allocated);
  return text;
}

/// PROJ would open any file that a CRS names as a grid, even outside a server's root.
void refuse_paths(OGRSpatialReferenceH crs) {
  if (proj_string_of(crs).find('/') != std::string::npos) {
    fail(ErrorKind::job,
         "the CRS names a file by its path; put the file in PROJ's data folder, and name it alone");
  }
}

void set_control_points(GDALDatasetH dataset, const std::vector<ControlPoint>& points,
                        OGRSpatialReferenceH crs) {
  std::string no_name;
  std::vector<GDAL_GCP> list;
  list.reserve(points.size());
  for (const auto& [pixel, ground, elevation] : points) {
    list.push_back(
        {no_name.data(), no_name.data(), pixel.x, pixel.y, ground.x, ground.y, elevation});
  }
  api().GDALSetGCPs2(dataset, static_cast<int>(list.size()), list.data(), crs);
}

}  // namespace

OwnedCrs parse_crs(const std::string& text) {
  static const std::regex code(R"([A-Za-z]\w{0,20}:\w{1,20}(\+\d{1,9})?)");
  const ErrorTrap errors;
  OwnedCrs crs(api().OSRNewSpatialReference(nullptr));
  std::string words(trimmed(text));
  OGRErr result = OGRERR_NONE;
  // OSRSetFromUserInput would take any other text for the name of a file or for a URL.
  if (std::regex_match(words, code)) {
    result = api().OSRSetFromUserInput(crs.get(), words.c_str());
  } else if (words.starts_with('+') && words.find('/') == std::string::npos) {
    result = api().OSRImportFromProj4(crs.get(), words.c_str());
  } else {
    char* position = words.data();
    result = api().OSRImportFromWkt(crs.get(), &position);
  }
  if (result != OGRERR_NONE) {
    constexpr std::size_t quoted_bytes = 60;
    fail(ErrorKind::job,
         R"(the CRS "{}" is unknown; give a code such as EPSG:4326, WKT, or a PROJ string )"
         "with no path in it",
         words.substr(0, std::min(words.find('\n'), quoted_bytes)));
  }
  refuse_paths(crs.get());
  return with_easting_first(crs.release());
}

OwnedCrs crs_of(const Georeferencing& ground) {
  if (!ground.wkt.empty()) {
    return parse_crs(ground.wkt);
  }
  if (ground.keys.empty()) {
    return nullptr;
  }
  const ErrorTrap quiet;
  const ThreadOption with_heights("GTIFF_REPORT_COMPD_CS", "YES");
  const MemoryFile file(
      tiff_stating({.keys = ground.keys, .keys_minor_revision = ground.keys_minor_revision}));
  const OwnedDataset dataset = open_tiff(file);
  OGRSpatialReferenceH crs = api().GDALGetSpatialRef(dataset.get());
  if (crs == nullptr) {
    return nullptr;
  }
  refuse_paths(crs);
  return with_easting_first(api().OSRClone(crs));
}

std::string wkt_of(OGRSpatialReferenceH crs) {
  constexpr std::array<const char*, 2> options{"FORMAT=WKT2_2019"};
  char* text = nullptr;
  if (crs != nullptr) {
    api().OSRExportToWktEx(crs, &text, options.data());
  }
  return take_text(text);
}

std::string proj_string_of(OGRSpatialReferenceH crs) {
  const ErrorTrap quiet;
  char* text = nullptr;
  api().OSRExportToProj4(crs, &text);
  return take_text(text);
}

bool is_same_crs(OGRSpatialReferenceH one, OGRSpatialReferenceH other) {
  constexpr std::array<const char*, 2> options{"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES"};
  return one != nullptr && other != nullptr && api().OSRIsSameEx(one, other, options.data()) != 0;
}

Georeferencing stating_crs(OGRSpatialReferenceH crs) {
  Georeferencing ground = as_in_tiff(crs, nullptr);
  const OwnedCrs read_back = crs_of(ground);
  // GDAL reads keys that state no horizontal CRS as an engineering one, which is neither of these.
  if (read_back == nullptr ||
      (api().OSRIsGeographic(read_back.get()) == 0 && api().OSRIsProjected(read_back.get()) == 0)) {
    ground.wkt = is_same_crs(read_back.get(), crs) ? "" : wkt_of(crs);
  }
  return ground;
}

Georeferencing georeferencing_of(GDALDatasetH dataset) {
  std::array<double, 6> geotransform{};
  // Some drivers give the identity where a file states nothing.
  const bool has_transform = api().GDALGetGeoTransform(dataset, geotransform.data()) == CE_None &&
                             Affine::of_geotransform(geotransform) != Affine{};
  const int points = has_transform ? 0 : api().GDALGetGCPCount(dataset);
  OGRSpatialReferenceH crs =
      points > 0 ? api().GDALGetGCPSpatialRef(dataset) : api().GDALGetSpatialRef(dataset);

  Georeferencing ground = crs == nullptr ? Georeferencing{} : stating_crs(crs);
  if (has_transform) {
    ground.transform = Affine::of_geotransform(geotransform);
  }
  for (const GDAL_GCP& point : std::span(api().GDALGetGCPs(dataset), points)) {
    ground.control_points.push_back(
        {{point.dfGCPPixel, point.dfGCPLine}, {point.dfGCPX, point.dfGCPY}, point.dfGCPZ});
  }
  if (CSLConstList rpc = api().GDALGetMetadata(dataset, "RPC")) {
    ground.rpc = as_in_tiff(nullptr, rpc).rpc;
  }
  return ground;
}

OwnedDataset dataset_with(const Georeferencing& ground, Size size) {
  const ErrorTrap quiet;
  OwnedDataset dataset(api().GDALCreate(api().GDALGetDriverByName("MEM"), "",
                                        static_cast<int>(size.width), static_cast<int>(size.height),
                                        0, GDT_Byte, nullptr));
  ensure(dataset != nullptr, "GDAL makes a dataset in memory");
  const OwnedCrs crs = crs_of(ground);
  if (ground.transform) {
    api().GDALSetGeoTransform(dataset.get(), ground.transform->geotransform().data());
    api().GDALSetSpatialRef(dataset.get(), crs.get());
  } else if (!ground.control_points.empty()) {
    set_control_points(dataset.get(), ground.control_points, crs.get());
  } else if (ground.rpc) {
    const MemoryFile file(tiff_stating({.rpc = ground.rpc}));
    api().GDALSetMetadata(dataset.get(), api().GDALGetMetadata(open_tiff(file).get(), "RPC"),
                          "RPC");
  }
  return dataset;
}

}  // namespace millrace::formats::gdal
