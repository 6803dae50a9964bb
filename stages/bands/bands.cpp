#include <algorithm>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// A number is an index if the image has such a band. Otherwise it may be a name, such as 488.
int band_of(const ImageInfo& info, const std::string& item) {
  for (int band = 0; band < info.bands; ++band) {
    if (item == std::to_string(band)) {
      return band;
    }
  }
  if (item.find_first_not_of("0123456789") == std::string::npos &&
      std::ranges::count(info.metadata.bands, item, &BandMetadata::name) == 0) {
    fail(ErrorKind::job, "the image has no band {}; it has {}, counted from 0", item, info.bands);
  }
  return band_named(info, item);
}

std::vector<std::string> selected_items(const Arguments& arguments) {
  if (arguments.has_names("select")) {
    return arguments.texts("select");
  }
  std::vector<std::string> items;
  for (const double number : arguments.numbers("select")) {
    items.push_back(std::to_string(static_cast<int>(number)));
  }
  return items;
}

Image build_bands(Context& context) {
  const Image& input = context.input();
  const std::vector<std::string> items = selected_items(context.arguments());
  if (std::ssize(items) > max_bands) {
    fail(ErrorKind::job, "select has {} bands; the limit is {}", items.size(), max_bands);
  }
  std::vector<double> select;
  std::vector<BandSource> sources;
  bool keeps_all = std::ssize(items) == input.info.bands;
  for (const std::string& item : items) {
    const int band = band_of(input.info, item);
    select.push_back(band);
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
  return {
      .name = "bands",
      .summary = "Picks bands, and puts them in order",
      .parameters = {{.name = "select",
                      .kind = Kind::integers,
                      .help = "The result's bands, counted from 0 or by name; one may come twice",
                      .required = true,
                      .minimum = 0,
                      .maximum = max_bands - 1,
                      .takes_names = true}},
      .examples = {"[2, 1, 0]"},
      .build = build_bands};
}

}  // namespace millrace::stages
