#pragma once

#include <string>
#include <vector>

#include "core/codecs.hpp"
#include "device/discovery.hpp"

// Short tests that detect a driver that silently gives wrong results. A success is cached on disk
// for each driver, so later processes pay for one small read. A failure is remembered only by this
// process. An OpenCL error counts as neither, because the run will meet it too and report it.
namespace millrace::device {

bool computes_correctly(const Info& info);
/// This compiles the codec's kernels, so call it only if the job would use them.
bool has_working_codec(const Info& info, DeviceCodec codec);

struct Selection {
  std::vector<Info> devices;  ///< At least one, the best first.
  /// Warnings about broken devices and drivers that might otherwise have been chosen.
  std::vector<std::string> warnings;
};

/// Works like choose_devices(), but passes over devices that fail the self-test. Only the chosen
/// devices are tested. Throws ErrorKind::device if none is left, or if a device that was requested
/// by index fails.
Selection select_devices(const job::DeviceChoice& choice);

std::string self_test_failure_message(const Info& info);

}  // namespace millrace::device
