#pragma once

#include <string>

#include "millrace/error.hpp"

namespace millrace::device {

/// The driver has no memory to give. The device still works, and less may succeed.
class OutOfDeviceMemory : public Error {
 public:
  explicit OutOfDeviceMemory(const std::string& message) : Error(ErrorKind::device, message) {}
};

}  // namespace millrace::device
