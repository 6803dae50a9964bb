#pragma once

#include <string_view>

#include "millrace/error.hpp"

namespace millrace::cli {

/// Writes to standard error. A run goes on even if nobody is there to read it.
void say(std::string_view text);

void show_warning(std::string_view message);

/// Prints the one message of a failure, and returns its exit status.
int show_failure(const Error& error);

}  // namespace millrace::cli
