#pragma once

#include <cstdint>
#include <memory>

#include "formats/tiff/segment_reader.hpp"

// The codecs that only libtiff has. It undoes their predictors and byte order too.
namespace millrace::formats::tiff {

bool libtiff_can_stream(const Storage& storage);
std::int64_t libtiff_reader_bytes(const Storage& storage, Pace pace);
std::unique_ptr<SegmentReader> make_libtiff_reader(const Storage& storage, Pace pace);

}  // namespace millrace::formats::tiff
