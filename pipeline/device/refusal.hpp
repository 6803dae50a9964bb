#pragma once

#include <string>

#include "millrace/error.hpp"

namespace millrace::device {

/// The driver has no memory to give. The device still works, and less may succeed.
class Refusal : public Error {
 public:
  explicit Refusal(const std::string& message) : Error(ErrorKind::device, message) {}
};

}  // namespace millrace::device
