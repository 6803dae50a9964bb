#pragma once

#include <string_view>

#include "graph/context.hpp"

// Functions of one value that are straight between knots. A knot is a row: the value, then what
// each function gives there.
namespace millrace::stages {

/// The value of a parameter, which must be two or more rows as `form` shows them, in order.
const graph::Matrix& checked_knots(const graph::Arguments& arguments, std::string_view name,
                                   std::size_t columns, std::string_view form);

/// The table that kernels/lookup.cl describes.
graph::Operand add_knots(graph::Context& context, const graph::Matrix& knots);

/// Roughly the operations that one function takes.
double knots_cost(const graph::Matrix& knots);

}  // namespace millrace::stages
