#pragma once

#include <string_view>

#include "graph/context.hpp"

// Piecewise linear functions. A knot is a row of a matrix: an input value, followed by each
// function's output there.
namespace millrace::stages {

/// Returns a parameter's knots. Throws ErrorKind::job unless there are two or more, with the
/// columns that `form` shows, in rising order.
const graph::Matrix& checked_knots(const graph::Arguments& arguments, std::string_view name,
                                   std::size_t columns, std::string_view form);

/// Adds the table of knots that kernels/lookup.cl describes.
graph::Operand add_knots(graph::Context& context, const graph::Matrix& knots);

/// Estimates the arithmetic operations that evaluating one function takes.
double knots_cost(const graph::Matrix& knots);

}  // namespace millrace::stages
