#pragma once

#include <tiff.h>

#include <cstdint>

#include "core/sample_type.hpp"

namespace millrace::formats::tiff {

/// The value of the SampleFormat tag.
inline std::uint16_t sample_format(const SampleTraits& sample) {
  if (sample.is_float) {
    return SAMPLEFORMAT_IEEEFP;
  }
  return sample.lowest < 0 ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}

}  // namespace millrace::formats::tiff
