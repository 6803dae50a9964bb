#include "core/error.hpp"
#include "stages/bands/image_list.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_stack(Context& context) {
  const ImageList list = image_list_of(listed_images(context));
  std::vector<BandSource> sources;
  for (const Image& image : list.images) {
    for (int band = 0; band < image.info.bands; ++band) {
      sources.push_back({&image, band});
    }
  }
  if (std::ssize(sources) > max_bands) {
    fail(ErrorKind::job,
         "the images have {} bands in all, and the limit is {}; pick fewer with `bands`",
         sources.size(), max_bands);
  }
  Image result = list.common;
  take_bands(result, sources);
  choose_nodata(context, list, result);
  result.node = add_joined(context, list.images);
  return result;
}

}  // namespace

Definition stack_stage() {
  return {.name = "stack",
          .summary = "Joins the bands of several images",
          .parameters = {{.name = "images",
                          .kind = Kind::images,
                          .help = "All that are joined, in order; they must be on one grid",
                          .required = true}},
          .result = "the narrowest that holds every image's",
          .same_as = "NumPy's `dstack`",
          .examples = {"[input, grey]"},
          .build = build_stack};
}

}  // namespace millrace::stages
