#pragma once

#include <memory>
#include "formats/dataset.hpp"
#include "formats/jpeg2000/description.hpp"
#include "formats/jpeg2000/layout.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

struct DescribedFile {
  storage::File file;
  Description description;
  ReadLayout layout;
};

/// The image as it is stored. Its blocks can be read in any order, and by many readers at once.
std::unique_ptr<BlockSource> open_source(std::shared_ptr<const DescribedFile> described);

}  // namespace millrace::formats::jpeg2000
