#include <memory>

#include "core/error.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/conversion.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

IccConversion asked_conversion(const Context& context) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  if (apparent_space(input) != Space::srgb) {
    fail(ErrorKind::job,
         "no profile describes the image after `linearize` or `colorspace`; put `icc` first, or "
         "'colorspace: srgb' before it");
  }
  const Colour colour = apparent_colour(input.info);
  IccConversion conversion{.colour = colour,
                           .source = fitting_profile(input.info, colour),
                           .intent = arguments.text("intent")};
  if (conversion.colour == Colour::cmyk && conversion.source.empty()) {
    fail(ErrorKind::job,
         "the image is CMYK and has no CMYK profile, so its inks are unknown; embed the press's "
         "profile, or make rough RGB with `expr`");
  }
  if (!arguments.is_choice("to")) {
    conversion.target = arguments.file("to").bytes;
    if (conversion.target.empty()) {
      fail(ErrorKind::job, "{} is empty; give srgb or an ICC profile", arguments.file("to").name);
    }
  }
  return conversion;
}

}  // namespace

Definition icc_stage() {
  return {.name = "icc",
          .summary = "Converts colours from the image's profile to another",
          .parameters =
              {{.name = "to",
                .kind = Kind::file,
                .help = "The grey, RGB or CMYK profile that the result is in, and carries",
                .fallback = std::string("srgb"),
                .choices = {"srgb"}},
               {.name = "intent",
                .kind = Kind::choice,
                .help = "The ICC rendering intent; relative and absolute are the colorimetric ones",
                .fallback = std::string("perceptual"),
                .choices = icc_intents()}},
          .same_as = "Little CMS, within 1 ΔE on average",
          .examples = {"srgb"},
          .build = [converter = std::make_shared<IccConverter>()](Context& context) {
            // The planner adds this argument for an output that drops its profile.
            if (context.arguments().has("implicit")) {
              return converter->to_srgb(context, context.input());
            }
            return converter->convert(context, context.input(), asked_conversion(context));
          }};
}

}  // namespace millrace::stages
