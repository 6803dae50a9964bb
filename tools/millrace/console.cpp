#include "console.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace millrace::cli {

void say(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void show_warning(std::string_view message) {
  say(fmt::format("millrace: warning: {}\n", message));
}

int show_failure(const Error& error) {
  say(fmt::format("millrace: error: {}\n", error.what()));
  return error.kind() == ErrorKind::job || error.kind() == ErrorKind::kernel ? 2 : 1;
}

}  // namespace millrace::cli
