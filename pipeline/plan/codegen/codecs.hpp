#pragma once

#include <vector>

#include "core/codecs.hpp"
#include "plan/codegen/code.hpp"
#include "plan/scheduling.hpp"

// The programs of the device's codecs, from kernels/codecs. Each serves every job.
namespace millrace::codegen {

/// Generates the kernels of a device::TileEncoder. With `sift`, those of deflate leave to the host
/// the tiles that its matching would make much smaller.
Code generate_encoder(const TileFormat& format, bool sift);

/// Generates the kernels of a device::BlockDecoder.
Code generate_decoder(StreamFormat::Codec codec);

/// Generates all the code of a pass: that of its stages, of each encoder, and of each decoder.
std::vector<Code> generate_pass(const plan::PlannedPass& planned, const plan::KernelStyle& style);

}  // namespace millrace::codegen
