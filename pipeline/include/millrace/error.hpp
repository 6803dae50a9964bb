#pragma once

#include <stdexcept>
#include <string>

#include "millrace/export.hpp"

namespace millrace {

enum class ErrorKind {
  job,        ///< The job or an option is wrong. Nothing was written.
  file,       ///< A file could not be read or written.
  device,     ///< There is no usable device, or it failed.
  budget,     ///< A memory cap is too small for the job.
  cancelled,  ///< The caller asked the run to stop.
  internal,   ///< A bug in Millrace.
  kernel,     ///< A user's kernel does not compile.
};

/// A failure, with a message that is fit to show to a user as it is.
class MILLRACE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace millrace
