#include <utility>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Limits the table of weights, which is uploaded with every chunk.
constexpr std::size_t most_matrix_weights = std::size_t{1} << 18;

/// Returns the matrix's rows, each followed by its offset.
std::vector<double> color_matrix_table(const Arguments& arguments, const ImageInfo& info) {
  const Matrix& rows = arguments.matrix("matrix");
  if (std::ssize(rows.front()) != plain_bands(info)) {
    fail(ErrorKind::job,
         "the matrix has rows of {}, but the image has {} bands{}; give each row one weight for "
         "each",
         rows.front().size(), plain_bands(info), info.alpha ? " beside alpha" : "");
  }
  if (std::ssize(rows) >= max_bands || rows.size() * rows.front().size() > most_matrix_weights) {
    fail(ErrorKind::job, "the matrix has {} rows of {}; the limits are {} rows and {} weights",
         rows.size(), rows.front().size(), max_bands - 1, most_matrix_weights);
  }
  std::vector<double> offsets = arguments.numbers("offset");
  if (offsets.size() != 1 && offsets.size() != rows.size()) {
    fail(ErrorKind::job, "offset has {} numbers; give one, or one for each of the matrix's {} rows",
         offsets.size(), rows.size());
  }
  const double first_offset = offsets.front();
  offsets.resize(rows.size(), first_offset);

  std::vector<double> table;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    table.insert(table.end(), rows[row].begin(), rows[row].end());
    table.push_back(offsets[row]);
  }
  return table;
}

Image build_color_matrix(Context& context) {
  const Image& input = use_physical_values(context);
  std::vector<double> table = color_matrix_table(context.arguments(), input.info);
  const int columns = plain_bands(input.info);
  const int rows = static_cast<int>(context.arguments().matrix("matrix").size());

  Image result = input.computed_by(0);
  take_bands(result, with_alpha_last(input));
  if (rows == columns) {
    // The colours are adjusted, but are still those of the same space.
    const Blob profile = result.info.icc_profile;
    replace_bands(result.info, columns, rows, result.info.colour);
    result.info.icc_profile = profile;
  } else {
    replace_bands(result.info, columns, rows, rows == 3 ? Colour::rgb : Colour::grey);
  }
  Call call{"color_matrix", "mix_bands", tone_arguments(input.info), 3.0 * columns};
  call.arguments.insert(call.arguments.end(),
                        {columns, rows, int{!context.type_of(input.node).may_be_missing}});
  result.node = context.add(input.info.size, result.info.bands,
                            {{input.node}, context.add_numbers(std::move(table))}, call);
  return result;
}

}  // namespace

Definition color_matrix_stage() {
  return {
      .name = "color_matrix",
      .summary = "Makes each band a weighted sum of the input's bands",
      .parameters = {{.name = "matrix",
                      .kind = Kind::matrix,
                      .help = "A row for each band of the result, with a weight for each band of "
                              "the input but alpha",
                      .required = true},
                     {.name = "offset",
                      .kind = Kind::numbers,
                      .help = "Added to the sums: one for all rows, or one for each",
                      .fallback = std::vector<double>{0}}},
      .examples = {"[[0.39, 0.77, 0.19], [0.35, 0.69, 0.17], [0.27, 0.53, 0.13]]"},
      .build = build_color_matrix};
}

}  // namespace millrace::stages
