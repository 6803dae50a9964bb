#include "tests/fuzz/targets/targets.hpp"

#include <map>

#include "core/error.hpp"

namespace millrace::fuzz {

Target target_named(std::string_view name) {
  const std::map<std::string_view, Target> targets{
      {"expr", try_expr}, {"job", try_job}, {"tiff", try_tiff}, {"metadata", try_metadata}};
  return targets.at(name);
}

bool accepts(Target target, std::string_view bytes) {
  try {
    target(bytes);
    return true;
  } catch (...) {
    const ErrorKind kind = current_error().kind();
    if (kind != ErrorKind::job && kind != ErrorKind::file) {
      throw;
    }
    return false;
  }
}

}  // namespace millrace::fuzz
