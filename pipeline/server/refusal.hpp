#pragma once

#include <string>
#include <utility>

#include "core/error.hpp"
#include "job/sandbox.hpp"

namespace millrace::server {

/// A failure with its HTTP status.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& message)
      : Error(status < 500 ? ErrorKind::job : ErrorKind::internal, message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

template <typename... Values>
[[noreturn]] void refuse(int status, fmt::format_string<Values...> message, Values&&... values) {
  throw Refusal(status, fmt::format(message, std::forward<Values>(values)...));
}

/// The exception being handled, of whatever type. Call it inside a catch block.
inline Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const job::Forbidden& error) {
    return {403, error.what()};
  } catch (const job::TooLarge& error) {
    return {413, error.what()};
  } catch (...) {
    const Error error = current_error();
    return {error.kind() == ErrorKind::job ? 400 : 500, error.what()};
  }
}

}  // namespace millrace::server
