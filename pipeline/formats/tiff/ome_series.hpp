#pragma once

#include <string_view>

#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {

bool is_ome_xml(std::string_view description);

/// A series for each Image that is in this file. Refuses one that is partly in another.
Contents read_ome_contents(const storage::File& file, const Pages& pages, std::string_view xml);

}  // namespace millrace::formats::tiff
