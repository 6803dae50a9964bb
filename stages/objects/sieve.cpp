#include "stages/builtin.hpp"
#include "stages/objects/volumes.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_sieve(Context& context) {
  return add_repainting(context, [&](SampleType type) {
    return objects::sieve_function(type, connectivity_argument(context),
                                   context.arguments().integer("min_area"));
  });
}

}  // namespace

Definition sieve_stage() {
  Parameter min_area = area_parameter("min_area", "Regions with fewer pixels are merged");
  min_area.required = true;
  return {.name = "sieve",
          .summary = "Merges each small region of one value into its largest neighbour",
          .parameters = {min_area, connectivity_parameter()},
          .takes = Takes::one_band,
          .same_as = "`gdal_sieve`",
          .examples = {"3"},
          .takes_volumes = true,
          .build = build_sieve};
}

}  // namespace millrace::stages
