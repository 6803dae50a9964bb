#pragma once

#include <memory>

#include "core/metadata.hpp"
#include "storage/gdal/library.hpp"

// What every user of GDAL's datasets needs.
namespace millrace::formats::gdal {

using storage::gdal::api;
using storage::gdal::ErrorTrap;
using storage::gdal::is_installed;
using storage::gdal::list_of;
using storage::gdal::require;
using storage::gdal::strings_of;
using storage::gdal::ThreadOption;

struct CloseDataset {
  void operator()(GDALDatasetH dataset) const;
};
using OwnedDataset = std::unique_ptr<void, CloseDataset>;

/// The metadata items of a dataset or a band in one domain.
Properties items_of(GDALMajorObjectH object, const char* domain = nullptr);

}  // namespace millrace::formats::gdal
