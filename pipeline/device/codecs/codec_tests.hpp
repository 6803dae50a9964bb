#pragma once

#include "core/codecs.hpp"
#include "device/device.hpp"

namespace millrace::device {

/// Runs a codec on one small image, and returns whether it agrees with the host's.
bool passes_codec_test(Device& device, DeviceCodec codec);

}  // namespace millrace::device
