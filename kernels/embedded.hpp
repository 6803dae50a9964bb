#pragma once

#include <string_view>

namespace millrace::kernels {

/// Returns the text of NAME.cl, from any folder of kernels/. The build embeds these files.
std::string_view embedded_source(std::string_view name);

}  // namespace millrace::kernels
