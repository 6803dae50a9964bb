#include "graph/context.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image build_mandelbrot(Context& context) {
  const Arguments& arguments = context.arguments();
  const double width = arguments.number("width");
  const double height = arguments.number("height");
  const std::vector<double>& centre = arguments.numbers("center");
  Call call{"mandelbrot",
            "mandelbrot",
            {(width - 1) / 2, (height - 1) / 2, centre.at(0), centre.at(1),
             arguments.number("span") / width, LaunchInt{arguments.integer("iterations")}},
            12 * arguments.number("iterations")};
  call.type = NodeType{SampleType::uint16, false};
  const ImageInfo info{.size = {arguments.integer("width"), arguments.integer("height")},
                       .type = SampleType::uint16,
                       .white = default_white(SampleType::uint16)};
  return {.node = context.add(info.size, 1, {}, call), .info = info};
}

}  // namespace

Definition mandelbrot_stage() {
  return {.name = "mandelbrot",
          .summary = "Makes an image of the Mandelbrot set: the steps before each point escapes",
          .parameters = {pixels_parameter("width", 1, "In pixels", true),
                         pixels_parameter("height", 1, "In pixels", true),
                         {.name = "center",
                          .kind = Kind::numbers,
                          .help = "The point in the middle; its second part grows downwards",
                          .fallback = std::vector<double>{-0.75, 0},
                          .count = 2},
                         {.name = "span",
                          .help = "The width that the image covers",
                          .fallback = 3.5,
                          .minimum = 0,
                          .above_minimum = true},
                         {.name = "iterations",
                          .kind = Kind::integer,
                          .help = "The most steps to try",
                          .fallback = 256.0,
                          .minimum = 1,
                          .maximum = 65535}},
          .takes = Takes::nothing,
          .result = "uint16",
          .examples = {"{width: 93, height: 50, iterations: 40}"},
          .build = build_mandelbrot};
}

}  // namespace millrace::stages
