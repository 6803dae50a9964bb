#pragma once

#include <string>
#include <utility>

#include "core/error.hpp"
#include "job/sandbox.hpp"

namespace millrace::server {

/// An error, with the HTTP status that reports it to a client.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message)
      : Error(status < 500 ? ErrorKind::job : ErrorKind::internal, message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

template <typename... Values>
[[noreturn]] void reject(int status, fmt::format_string<Values...> message, Values&&... values) {
  throw HttpError(status, fmt::format(message, std::forward<Values>(values)...));
}

/// Converts the exception being handled, of whatever type. Call this inside a catch block.
inline HttpError current_http_error() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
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
