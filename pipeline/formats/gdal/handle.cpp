#include "formats/gdal/handle.hpp"

#include <dlfcn.h>

#include <utility>

#include "core/error.hpp"
#include "core/url.hpp"

namespace millrace::formats::gdal {
namespace {

/// The folders of PROJ's database, of GDAL's own tables, and of its libraries and plugins.
std::vector<std::filesystem::path> data_folders() {
  char** list = api().OSRGetPROJSearchPaths();
  const std::vector<std::string> of_proj = strings_of(list);
  api().CSLDestroy(list);
  std::vector<std::filesystem::path> folders(of_proj.begin(), of_proj.end());
  if (const char* table = api().CPLFindFile("gdal", "gdalvrt.xsd")) {
    folders.push_back(std::filesystem::path(table).parent_path());
  }
  if (Dl_info library{}; dladdr(reinterpret_cast<void*>(api().GDALOpenEx), &library) != 0) {
    folders.push_back(std::filesystem::path(library.dli_fname).parent_path());
  }
  // GDAL also looks in the working directory, which is the server's root with its closed folders.
  std::erase_if(folders, [](const auto& folder) { return !folder.is_absolute(); });
  return folders;
}

}  // namespace

DatasetAddress DatasetAddress::of(const storage::Location& location, const storage::File& file) {
  const PathSandbox* sandbox = location.sandbox();
  // GDAL would take a relative name such as "WMS:a" for a connection to make.
  return {file.name(), std::filesystem::absolute(virtual_path_of(location.path().native())),
          std::make_shared<storage::ReadConfinement>(
              file, sandbox, "GDAL",
              sandbox == nullptr ? std::vector<std::filesystem::path>() : data_folders())};
}

Handle::Handle(DatasetAddress address) : address_(std::move(address)) {
  std::vector<std::string> options;
  if (address_.level > 0) {
    options.push_back(fmt::format("OVERVIEW_LEVEL={}", address_.level - 1));
  }
  use([&](GDALDatasetH /*none*/) {
    const ErrorTrap errors;
    dataset_.reset(api().GDALOpenEx(
        address_.dataset.c_str(),
        (address_.is_vector ? GDAL_OF_VECTOR : GDAL_OF_RASTER) | GDAL_OF_VERBOSE_ERROR,
        address_.drivers.empty() ? nullptr : list_of(address_.drivers).data(),
        list_of(options).data(),
        address_.siblings.empty() ? nullptr : list_of(address_.siblings).data()));
    if (!dataset_) {
      fail(ErrorKind::file, "{}: GDAL cannot open it: {}", address_.name, errors.message());
    }
  });
}

void Handle::use(const std::function<void(GDALDatasetH)>& work) const {
  address_.confinement->run([&] {
    const ErrorTrap quiet;
    const storage::gdal::NetworkDefaults network;
    // Handles that one thread has opened would otherwise share the sources of a VRT.
    const ThreadOption own_sources("VRT_SHARED_SOURCE", "0");
    const ThreadOption strict_jpeg("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE");
    // GRIB's driver keeps whole bands outside GDAL's cache, until they exceed this many megabytes.
    const ThreadOption few_bands("GRIB_CACHEMAX", "0");
    work(dataset_.get());
  });
}

void Handle::read(const std::function<CPLErr(GDALDatasetH)>& work) const {
  use([&](GDALDatasetH dataset) {
    const ErrorTrap errors;
    if (work(dataset) >= CE_Failure || errors.has_failed()) {
      fail(ErrorKind::file, "{}: GDAL cannot read it: {}", address_.name, errors.message());
    }
  });
}

}  // namespace millrace::formats::gdal
