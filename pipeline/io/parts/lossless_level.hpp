#pragma once

#include <memory>

#include "io/parts/part_set.hpp"
#include "io/sink.hpp"
#include "io/source.hpp"

// A spool whose blocks lie in parts. The files outlive what these return.
namespace millrace::io {

std::unique_ptr<BlockSink> lossless_sink(PartFile& file, const Entry& series);

std::unique_ptr<Source> lossless_source(const PartSet& parts, const Entry& series,
                                        const ImageInfo& info, Size block);

}  // namespace millrace::io
