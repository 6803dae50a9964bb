#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "core/codecs.hpp"
#include "device/device.hpp"
#include "device/discovery.hpp"

// Short tests that detect a driver that silently gives wrong results. A success is cached on disk
// for each driver, so later processes pay for one small read. A failure is remembered only by this
// process. An OpenCL error counts as neither, because the run will meet it too and report it.
namespace millrace::device {

bool computes_correctly(const Info& info);

/// Assumes that the self-tests whose results are not known will pass, so that a job can be planned
/// first, and the tests' programs then be compiled together with the job's.
class DeferredTests {
 public:
  /// Without a codec, this is the test of arithmetic.
  bool passes(const Info& info, std::optional<DeviceCodec> codec = std::nullopt);

  /// Runs the tests that were assumed to pass, and returns whether they did. `job_code` gives the
  /// code that the job will need next.
  bool confirm(const std::function<Device&(const Info&)>& open,
               const std::function<std::vector<codegen::Code>()>& job_code,
               const std::stop_token& stop);

 private:
  struct Assumed {
    Info info;
    std::set<std::optional<DeviceCodec>> tests;
  };

  std::map<int, Assumed> assumed_;  ///< By the device's index.
};

struct Selection {
  std::vector<Info> devices;  ///< At least one, the best first.
  /// Warnings about broken devices and drivers that might otherwise have been chosen.
  std::vector<std::string> warnings;
};

/// Works like choose_devices(), but passes over devices that fail the self-test. Only the chosen
/// devices are tested. Throws ErrorKind::device if none is left, or if a device that was requested
/// by index fails.
Selection select_devices(const job::DeviceChoice& choice,
                         const std::function<bool(const Info&)>& is_sound = computes_correctly);

std::string self_test_failure_message(const Info& info);

}  // namespace millrace::device
