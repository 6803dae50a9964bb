#include "stages/tone/piecewise.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace millrace::stages {

const graph::Matrix& checked_knots(const graph::Arguments& arguments, std::string_view name,
                                   std::size_t columns, std::string_view form) {
  // This allows a knot for every 16-bit value.
  constexpr std::size_t most_rows = 65536;
  const graph::Matrix& knots = arguments.matrix(name);
  if (knots.size() < 2 || knots.size() > most_rows || knots.front().size() != columns) {
    fail(ErrorKind::job, "{} must be 2 to {} rows of {}, not {} of {} numbers", name, most_rows,
         form, knots.size(), knots.front().size());
  }
  for (std::size_t index = 1; index < knots.size(); ++index) {
    if (knots[index][0] < knots[index - 1][0]) {
      fail(ErrorKind::job,
           "in {}, {} follows {}; put the rows in rising order of their first number", name,
           knots[index][0], knots[index - 1][0]);
    }
  }
  return knots;
}

graph::Operand add_knots(graph::Context& context, const graph::Matrix& knots) {
  const std::size_t count = knots.size();
  const std::size_t curves = knots.front().size() - 1;
  std::vector<double> table(count * (1 + 2 * curves));
  for (std::size_t index = 0; index < count; ++index) {
    const std::vector<double>& knot = knots[index];
    const std::vector<double>& next = knots[std::min(index + 1, count - 1)];
    const double run = next[0] - knot[0];
    table[index] = knot[0];
    for (std::size_t column = 1; column <= curves; ++column) {
      table[(2 * column - 1) * count + index] = knot[column];
      table[2 * column * count + index] = run == 0 ? 0 : (next[column] - knot[column]) / run;
    }
  }
  return context.add_numbers(std::move(table));
}

double knots_cost(const graph::Matrix& knots) {
  return std::min(5.0 * static_cast<double>(knots.size()), 200.0);
}

}  // namespace millrace::stages
