#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tests/support/pictures.hpp"

// What graph::Definition::examples expect besides their inputs.
namespace millrace::test {

/// Gives an image pixels of 10 m in UTM zone 33.
inline ImageInfo on_the_map(ImageInfo info) {
  using Codes = std::vector<std::uint16_t>;
  info.metadata.georeferencing = {
      .keys = {{geo_key::model_type, Codes{1}}, {geo_key::projected_crs, Codes{32633}}},
      .transform = Affine{{600'000, 5'000'000}, {10, 0}, {0, -10}}};
  return info;
}

/// Writes the file that `stage` names, if any, into `folder`, and returns the stage with that path.
inline std::string with_its_file(std::string stage, const std::filesystem::path& folder) {
  constexpr std::string_view name = "field.geojson";
  if (const std::size_t at = stage.find(name); at != std::string::npos) {
    set_contents(
        folder / name,
        R"({"type": "Polygon", "crs": {"type": "name", "properties": {"name": "EPSG:32633"}},
                     "coordinates": [[[599990, 5000010], [600900, 4999900], [600200, 4999300],
                                      [599990, 5000010]]]})");
    stage.replace(at, name.size(), folder / name);
  }
  return stage;
}

}  // namespace millrace::test
