#pragma once

#include <string_view>

namespace millrace::kernels {

/// The text of kernels/NAME.cl, which the build puts into the program.
std::string_view embedded_source(std::string_view name);

}  // namespace millrace::kernels
