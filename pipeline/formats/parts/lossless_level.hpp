#pragma once

#include <memory>

#include "formats/parts/part_set.hpp"
#include "formats/sink.hpp"
#include "formats/source.hpp"

// A spool whose blocks lie in parts. The files outlive what these return.
namespace millrace::formats {

std::unique_ptr<BlockSink> lossless_sink(PartFile& file, const Entry& series);

std::unique_ptr<BlockSource> lossless_source(const PartSet& parts, const Entry& series,
                                             const ImageInfo& info, Size block);

}  // namespace millrace::formats
