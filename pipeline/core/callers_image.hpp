#pragma once

#include <variant>

#include "millrace/array.hpp"
#include "millrace/tiles.hpp"

namespace millrace {

/// An input that the calling program holds, rather than a file.
using CallersImage = std::variant<InputArray, InputReader>;

}  // namespace millrace
