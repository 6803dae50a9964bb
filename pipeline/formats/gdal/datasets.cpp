#include "formats/gdal/datasets.hpp"

#include <string>

namespace millrace::formats::gdal {

void CloseDataset::operator()(GDALDatasetH dataset) const {
  const ErrorTrap quiet;
  api().GDALClose(dataset);
}

Properties items_of(GDALMajorObjectH object, const char* domain) {
  Properties items;
  for (const std::string& item : strings_of(api().GDALGetMetadata(object, domain))) {
    if (const std::size_t equals = item.find('='); equals != std::string::npos) {
      items[item.substr(0, equals)] = item.substr(equals + 1);
    }
  }
  return items;
}

}  // namespace millrace::formats::gdal
