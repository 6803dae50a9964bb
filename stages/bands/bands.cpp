#include "core/error.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_bands(Context& context) {
  const Image& input = context.input();
  const std::vector<double>& select = context.arguments().numbers("select");
  if (std::ssize(select) > max_bands) {
    fail(ErrorKind::job, "select has {} bands; the limit is {}", select.size(), max_bands);
  }
  std::vector<BandSource> sources;
  sources.reserve(select.size());
  bool keeps_all = std::ssize(select) == input.info.bands;
  for (const double number : select) {
    const int band = static_cast<int>(number);
    if (band >= input.info.bands) {
      fail(ErrorKind::job, "the image has no band {}; it has {}, counted from 0", band,
           input.info.bands);
    }
    keeps_all = keeps_all && band == std::ssize(sources);
    sources.push_back({&input, band});
  }

  Image result = input;
  take_bands(result, sources);
  if (!keeps_all) {
    result.node = context.add(input.info.size, result.info.bands, {{input.node}},
                              {.file = "bands",
                               .function = "pick_bands",
                               .arguments = {result.info.bands, select},
                               .only_moves = true});
  }
  return result;
}

}  // namespace

Definition bands_stage() {
  return {.name = "bands",
          .summary = "Picks bands, and puts them in order",
          .parameters = {{.name = "select",
                          .kind = Kind::integers,
                          .help = "The result's bands, counted from 0; one may come twice",
                          .required = true,
                          .minimum = 0,
                          .maximum = max_bands - 1}},
          .examples = {"[2, 1, 0]"},
          .build = build_bands};
}

}  // namespace millrace::stages
