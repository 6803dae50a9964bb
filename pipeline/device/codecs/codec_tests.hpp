#pragma once

#include "core/codecs.hpp"
#include "device/device.hpp"

namespace millrace::device {

codegen::Code code_of_test(DeviceCodec codec);

/// Runs a codec on one small image, and returns whether it compiles and agrees with the host's.
bool passes_codec_test(Device& device, DeviceCodec codec);

}  // namespace millrace::device
