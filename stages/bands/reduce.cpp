#include <utility>

#include "graph/stored_values.hpp"
#include "stages/bands/across.hpp"
#include "stages/bands/image_list.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_reduce(Context& context) {
  std::vector<Image> images = listed_images(context);
  require_same_bands(context, context.arguments().texts("images"));
  for (Image& image : images) {
    image = physical_values(context, paired_by_name(context, image, images.front().info));
  }
  return add_reduced(context, std::move(images), context.arguments().text("op"));
}

}  // namespace

Definition reduce_stage() {
  return {
      .name = "reduce",
      .summary = "Makes one image of several, sample by sample, skipping nodata and clear pixels",
      .parameters = {{.name = "op",
                      .kind = Kind::choice,
                      .help = "What is taken of the valid samples",
                      .fallback = std::string("median"),
                      .choices = {"median", "mean", "min", "max", "first", "last", "count"}},
                     {.name = "images",
                      .kind = Kind::images,
                      .help = "All that are combined; they need one grid and as many bands",
                      .required = true}},
      .result = "the narrowest that holds every image's, or uint16 for a count",
      .same_as = "NumPy's `nanmedian`, `nanmean`, `nanmin` and `nanmax`",
      .examples = {"{op: median, images: [input, input, input]}",
                   "{op: mean, images: [grey, grey]}", "{op: max, images: [grey, grey]}",
                   "{op: count, images: [grey, grey]}"},
      .build = build_reduce};
}

}  // namespace millrace::stages
