#include "kernels/embedded.hpp"

#include <map>

#include "core/error.hpp"

namespace millrace::kernels {

std::string_view embedded_source(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "embedded_files.inc"
  };
  const auto found = files.find(name);
  ensure(found != files.end(), "a stage names a kernel file that exists");
  return found->second;
}

}  // namespace millrace::kernels
