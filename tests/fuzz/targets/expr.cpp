#include "tests/fuzz/targets/common.hpp"
#include "tests/fuzz/targets/targets.hpp"

namespace millrace::fuzz {

void try_expr(std::string_view bytes) {
  static const job::Job outline = checked({.text = R"(
      inputs: {rgb: a.tif, grey: b.tif, rgba: c.tif, small: d.tif}
      stages: [expr: v]
      output: out.tif)"})
                                      .job(0);
  constexpr Size size{64, 48};
  static const std::vector<ImageInfo> inputs{
      {.size = size, .bands = 3, .colour = Colour::rgb},
      {.size = size, .type = SampleType::int16, .white = 32767, .nodata = -1},
      {.size = size, .bands = 4, .colour = Colour::rgb, .alpha = Alpha{3}},
      {.size = {5, 2}, .type = SampleType::float32, .white = 1}};

  // A job file cannot give an empty list.
  if (!bytes.empty()) {
    job::Job job = outline;
    job.stages.front().arguments.set("formula", split(bytes, '\n'));
    generate_source(job, inputs);
  }
}

}  // namespace millrace::fuzz
