#pragma once

#include "core/packed_tiles.hpp"
#include "plan/codegen/code.hpp"

namespace millrace::codegen {

/// The kernels of a device::Deflater, in the order of their launches. With `sift`, they leave to
/// the host those tiles that its matches would make much smaller.
Code generate_deflate(const TileFormat& format, bool sift);

}  // namespace millrace::codegen
