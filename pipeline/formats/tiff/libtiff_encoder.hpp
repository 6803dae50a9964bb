#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/tiff/coding.hpp"

namespace millrace::formats::tiff {

/// Encodes the rows of one JPEG or G4 segment as a stream that needs no tables beside it, and
/// returns its length. `rows` may be changed, and `room` has Coding::worst_bytes.
std::int64_t encode_with_libtiff(const Coding& coding, std::span<std::byte> rows,
                                 std::span<std::byte> room);

/// The most that libtiff and its codec hold meanwhile.
std::int64_t libtiff_encoder_bytes(const Coding& coding);

}  // namespace millrace::formats::tiff
