#include "server/words.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <random>

#include "api/json.hpp"

namespace millrace::server {

std::string random_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string plain_string(std::string_view text) {
  return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

void log_line(std::string_view line) {
  std::fputs(fmt::format("millrace: {}\n", line).c_str(), stderr);
}

}  // namespace millrace::server
