#pragma once

#include <fmt/format.h>

#include <exception>
#include <source_location>
#include <stop_token>
#include <string_view>
#include <utility>

#include "millrace/error.hpp"

namespace millrace {

template <typename... Values>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Values...> message, Values&&... values) {
  throw Error(kind, fmt::format(message, std::forward<Values>(values)...));
}

/// Calls `work`, and puts `name` before the message of any error in the job or in its budget.
template <typename Work>
auto naming_errors(std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::job && error.kind() != ErrorKind::budget) {
      throw;
    }
    fail(error.kind(), "{}: {}", name, error.what());
  }
}

/// Asserts an invariant, and throws ErrorKind::internal if it is broken. Use fail() to reject
/// input.
void ensure(bool holds, std::string_view expectation,
            std::source_location where = std::source_location::current());

constexpr std::string_view cancellation_message = "the run was cancelled";

void fail_if_cancelled(const std::stop_token& stop);

/// Converts the exception being handled, of any type, to an Error. Call it inside a catch block.
Error current_error();

}  // namespace millrace
