#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/stacks/depth_filters.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// A selection network that finds the medians of several squares, one below the other, by minima
/// and maxima alone. Rows that the squares share are sorted once.
struct MedianNetwork {
  /// OpenCL statements in the vocabulary of kernels/filters/small_median.cl.
  std::string statements;
  std::size_t instructions = 0;
};

/// The index of the instruction that gives a value.
using Wire = std::size_t;
/// Wires in rising order of their values.
using Sorted = std::vector<Wire>;

/// The samples of some rows that may still be the median of a square that has all those rows.
struct Candidates {
  Sorted wires;
  int lower_count = 0;  ///< Samples that were dropped as too low.
};

Sorted every_other(const Sorted& wires, std::size_t first) {
  Sorted picked;
  for (std::size_t index = first; index < wires.size(); index += 2) {
    picked.push_back(wires[index]);
  }
  return picked;
}

/// Builds a network in which square `n` has the rows from `n` to `n + side - 1`.
class NetworkBuilder {
 public:
  NetworkBuilder(int side_px, std::string_view key) : side_(side_px), key_(key) {}

  /// Generates the statements that fill `rows[row]`.
  MedianNetwork sort_row() && {
    const Sorted sorted = sorted_columns(0, side_);
    for (int rank = 0; rank < side_; ++rank) {
      add_result(fmt::format("rows[row][{}] = key_{}", rank, sorted[rank]), sorted[rank]);
    }
    return needed_instructions();
  }

  /// Generates the statements that fill `out` from `rows`.
  MedianNetwork find_medians(int squares) && {
    narrow({sorted_rows(squares - 1, side_)}, 0, squares);
    return needed_instructions();
  }

 private:
  struct Instruction {
    std::string statement;
    std::vector<Wire> operands;
    bool is_needed = false;
  };

  MedianNetwork needed_instructions() {
    for (Wire wire = instructions_.size(); wire-- > 0;) {
      for (const Wire operand : instructions_[wire].operands) {
        instructions_[operand].is_needed =
            instructions_[operand].is_needed || instructions_[wire].is_needed;
      }
    }
    MedianNetwork network;
    for (const Instruction& instruction : instructions_) {
      network.statements += instruction.is_needed ? instruction.statement : "";
      network.instructions += instruction.is_needed ? 1 : 0;
    }
    return network;
  }

  void add_result(const std::string& assignment, Wire from) {
    instructions_.push_back({fmt::format("  {};\n", assignment), {from}, true});
  }

  /// No key is `const`, or Clang would follow every path back through the network, for hours.
  Wire add_instruction(const std::string& value, std::vector<Wire> operands) {
    instructions_.push_back({fmt::format("  {} key_{} = {};\n", key_, instructions_.size(), value),
                             std::move(operands)});
    return instructions_.size() - 1;
  }

  void append_in_order(Sorted& wires, Wire a, Wire b) {
    wires.push_back(add_instruction(fmt::format("lesser_key(key_{}, key_{})", a, b), {a, b}));
    wires.push_back(add_instruction(fmt::format("greater_key(key_{}, key_{})", a, b), {a, b}));
  }

  /// Batcher's odd-even merge.
  Sorted merged(const Sorted& a, const Sorted& b) {
    if (a.empty() || b.empty()) {
      return a.empty() ? b : a;
    }
    Sorted all;
    if (a.size() == 1 && b.size() == 1) {
      append_in_order(all, a.front(), b.front());
      return all;
    }
    const Sorted evens = merged(every_other(a, 0), every_other(b, 0));
    const Sorted odds = merged(every_other(a, 1), every_other(b, 1));
    all.push_back(evens.front());
    for (std::size_t index = 0; all.size() < a.size() + b.size(); ++index) {
      if (index < odds.size() && index + 1 < evens.size()) {
        append_in_order(all, odds[index], evens[index + 1]);
      } else {
        all.push_back(index < odds.size() ? odds[index] : evens[index + 1]);
      }
    }
    return all;
  }

  Sorted sorted_columns(int left, int right) {
    if (right - left == 1) {
      return {add_instruction(fmt::format("{}_at(patch, {}, row)", key_, left), {})};
    }
    const Sorted first_half = sorted_columns(left, (left + right) / 2);
    return merged(first_half, sorted_columns((left + right) / 2, right));
  }

  Sorted sorted_rows(int top, int bottom) {
    if (bottom - top > 1) {
      const Sorted first_half = sorted_rows(top, (top + bottom) / 2);
      return merged(first_half, sorted_rows((top + bottom) / 2, bottom));
    }
    Sorted row;
    for (int rank = 0; rank < side_; ++rank) {
      row.push_back(add_instruction(fmt::format("rows[{}][{}]", top, rank), {}));
    }
    return row;
  }

  /// Narrows the candidates down to each square's median. `shared` holds the candidates from the
  /// rows that all these squares have.
  void narrow(Candidates shared, int first, int squares) {
    const int rank = side_ * side_ / 2 - shared.lower_count;
    const int too_low = std::max(rank - (squares - 1) * side_, 0);
    shared.wires.resize(std::min<std::size_t>(shared.wires.size(), rank + 1));
    shared.wires.erase(shared.wires.begin(), shared.wires.begin() + too_low);
    shared.lower_count += too_low;
    if (squares == 1) {
      const Wire median = shared.wires.front();
      add_result(fmt::format("out[{}] = sample_of_{}(patch, key_{})", first, key_, median), median);
      return;
    }
    const int upper = squares / 2;
    const auto with_rows = [&](int top, int bottom) {
      return Candidates{merged(shared.wires, sorted_rows(top, bottom)), shared.lower_count};
    };
    narrow(with_rows(first + upper - 1, first + squares - 1), first, upper);
    narrow(with_rows(first + side_, first + side_ + upper), first + upper, squares - upper);
  }

  int side_;
  std::string_view key_;
  std::vector<Instruction> instructions_;
};

/// `key` is the OpenCL type that the network sorts: "real_key" or "short_key".
MedianNetwork median_network(int side_px, int squares, std::string_view key) {
  const int rows = side_px + squares - 1;
  const MedianNetwork sort = NetworkBuilder(side_px, key).sort_row();
  const MedianNetwork find = NetworkBuilder(side_px, key).find_medians(squares);
  return {fmt::format("  {0} rows[{1}][{2}];\n  FOR_ROWS({1}) {{\n{3}  }}\n{4}", key, rows, side_px,
                      sort.statements, find.statements),
          rows * sort.instructions + find.instructions};
}

/// The kernels' `int takes_lower`. Labels take the lower of the middle two, since their mean would
/// be a new label.
int takes_lower_middle(const Image& image) {
  return static_cast<int>(image.info.kind == ImageKind::labels);
}

Call median_of_each_square(const Image& input, int radius_px) {
  constexpr double halving_cost = 90;
  const int side_px = 2 * radius_px + 1;
  return {"median",
          "median",
          {input.info.bands, radius_px, static_cast<int>(input.may_be_missing),
           takes_lower_middle(input)},
          radius_px == 1 ? 40 : side_px * side_px * halving_cost};
}

Call median_by_network(const Image& input, int radius_px, bool has_short_samples) {
  constexpr int strip_px = 4;
  const char* key = has_short_samples ? "short_key" : "real_key";
  const int key_zero = input.info.type == SampleType::uint16 ? 1 << 15 : 0;
  const MedianNetwork network = median_network(2 * radius_px + 1, strip_px, key);
  Call call{.file = "small_median",
            .function = fmt::format("median_{}_of_{}s", radius_px, key),
            .arguments = {radius_px, static_cast<int>(input.may_be_missing),
                          takes_lower_middle(input), key_zero},
            .cost = static_cast<double>(network.instructions) / strip_px,
            .strip_px = strip_px};
  call.source = fmt::format(
      "INLINE void {}(Strip strip, Window in, int radius, int may_be_missing, int takes_lower,\n"
      "    int key_zero, vreal* out) {{\n"
      "  const Patch patch = patch_of(strip, in, radius, key_zero);\n"
      "  if (may_be_missing && has_nodata(patch)) {{\n"
      "    medians_of_valid(patch, takes_lower, out);\n"
      "    return;\n"
      "  }}\n"
      "{}}}\n",
      call.function, network.statements);
  return call;
}

Call median_by_histogram(const Image& input, int radius_px) {
  const SampleTraits& sample = traits(input.info.type);
  const int side_px = 2 * radius_px + 1;
  return {
      .file = "large_median",
      .function = "median_by_histogram",
      .arguments = {radius_px, static_cast<int>(input.may_be_missing), takes_lower_middle(input),
                    static_cast<int>(8 * sample.bytes), static_cast<int>(sample.lowest)},
      .cost = 100.0 * side_px * static_cast<double>(sample.bytes),
      .strip_px = side_px < 64 ? 64 : 128};
}

Call median_call(const Context& context, int radius_px) {
  const Image& input = context.input();
  const bool has_short_samples =
      context.holds_integers(input) && traits(input.info.type).bytes <= 2;
  // A larger network would take PoCL too much time and memory to compile.
  const int largest_network_radius_px = has_short_samples ? 6 : 5;
  if (radius_px > 1 && radius_px <= largest_network_radius_px) {
    return median_by_network(input, radius_px, has_short_samples);
  }
  return radius_px > 1 && has_short_samples ? median_by_histogram(input, radius_px)
                                            : median_of_each_square(input, radius_px);
}

NodeId add_median_of_square(Context& context, int radius_px) {
  const Image& input = context.input();
  const Operand square = neighbourhood(input.node, radius_px, radius_px, edge_argument(context));
  Call call = median_call(context, radius_px);
  // With nodata the count of samples may be even, and the mean of the middle two has a fraction.
  if (input.info.kind == ImageKind::labels || !input.may_be_missing) {
    call.type = context.type_of(input.node);
  }
  return context.add({square}, std::move(call));
}

NodeId add_median_of_box(Context& context, int radius_px, int radius_z) {
  const Image& input = context.input();
  const Edge edge = edge_argument(context);
  const PlaneReading reading = neighbouring_planes(context, input.node, radius_z, edge);
  return add_median_of_planes(context, input,
                              add_box_window(context, input.node, radius_px, reading, edge),
                              reading.most_taps, input.may_be_missing);
}

Image build_median(Context& context) {
  const Image& input = context.input();
  const int radius_px = static_cast<int>(context.arguments().integer("radius"));
  const int radius_z = radius_z_argument(context).value_or(0);
  if (radius_px == 0 && radius_z == 0) {
    return input;
  }
  const NodeId medians = radius_z == 0 ? add_median_of_square(context, radius_px)
                                       : add_median_of_box(context, radius_px, radius_z);
  if (input.info.kind == ImageKind::labels) {
    context.mark_revised();
    return input.selected_by(medians);
  }
  return input.filtered_by(medians);
}

}  // namespace

Definition median_stage() {
  return {.name = "median",
          .summary = "The median of a square around each pixel, band by band",
          .parameters = {{.name = "radius",
                          .kind = Kind::integer,
                          .help = "The square's side is 2 * radius + 1",
                          .required = true,
                          .minimum = 0,
                          .maximum = 50},
                         edge_parameter(),
                         radius_z_parameter(50, "The same along z, in slices; 0 if not given")},
          .same_as = "SciPy's `ndimage.median_filter`",
          .examples = {"2", "1", "8", "{radius: 1, radius_z: 1, edge: mirror}"},
          .build = skipping_masked_pixels(build_median, MaskBand::filtered)};
}

}  // namespace millrace::stages
