#pragma once

// OpenCL, for this folder alone. No cl::Error leaves it.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <vector>

namespace millrace::device {

/// Throws a OutOfDeviceMemory if `status` means that memory ran out, and otherwise
/// ErrorKind::device.
[[noreturn]] void throw_status(cl_int status, const char* call);

/// Calls `action`, and puts any error of OpenCL into words.
template <typename Action>
auto in_words(const Action& action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    throw_status(error.err(), error.what());
  }
}

/// Waits for a command, and throws its own status if it failed.
void await(const cl::Event& event);

/// Of all platforms, in the order of list_devices().
std::vector<cl::Device> all_devices();

}  // namespace millrace::device
