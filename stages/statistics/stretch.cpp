#include <functional>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/statistics/reductions.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_stretch(Context& context) {
  const Image& input = context.input();
  const std::vector<double>& percents = context.arguments().numbers("percentiles");
  if (percents[0] >= percents[1]) {
    fail(ErrorKind::job, "the percentiles are {} and {}; the first must be the lower", percents[0],
         percents[1]);
  }
  const auto limits =
      statistics::measure_percentiles(context, with_straight_colour(context, input), percents,
                                      statistics::over_argument(context.arguments()));
  report_each(context, limits, "low", [](const std::vector<double>& band) { return band.front(); });
  report_each(context, limits, "high", [](const std::vector<double>& band) { return band.back(); });
  const Operand ends =
      add_table_of(context, limits, 2 * std::int64_t{input.info.bands}, std::identity());

  Image result = input.computed_by(context.next_id());
  apply_type_argument(context, result.info);
  // A stretched measurement is for viewing, and viewers know nothing of its significant bits.
  if (ImageInfo& info = result.info; info.kind != ImageKind::picture &&
                                     !traits(info.type).is_float &&
                                     info.white != default_white(info.type) && !info.alpha) {
    info.white = default_white(info.type);
    context.mark_revised();
  }
  result.info.metadata.forget_quantities();
  Call call = tone_call("stretch", "stretch", input.info, 12);
  call.arguments.emplace_back(result.info.white);
  context.add({{input.node}, ends}, call);
  return result;
}

}  // namespace

Definition stretch_stage() {
  return {.name = "stretch",
          .summary = "Maps two percentiles of each band of the whole image to 0 and white",
          .parameters = {{.name = "percentiles",
                          .kind = Kind::numbers,
                          .help = "[0, 100] are the least and the greatest sample",
                          .fallback = std::vector<double>{2, 98},
                          .minimum = 0,
                          .maximum = 100,
                          .count = 2},
                         type_parameter(),
                         statistics::over_parameter()},
          .result = "`type`",
          .same_as = "A linear map between the values of `numpy.percentile`",
          .examples = {"{percentiles: [1, 99], type: uint8}"},
          .build = build_stretch};
}

}  // namespace millrace::stages
