#pragma once

#include <string_view>

#include "stage/context.hpp"

// Functions of one value that are straight between knots. A knot is a row: the value, then what
// each function gives there.
namespace millrace::stages {

/// The value of a parameter, which must be two or more rows as `form` shows them, in order.
const stage::Matrix& checked_knots(const stage::Arguments& arguments, std::string_view name,
                                   std::size_t columns, std::string_view form);

/// The table that kernels/lookup.cl describes.
stage::Operand add_knots(stage::Context& context, const stage::Matrix& knots);

/// Roughly the operations that one function takes.
double knots_cost(const stage::Matrix& knots);

}  // namespace millrace::stages
