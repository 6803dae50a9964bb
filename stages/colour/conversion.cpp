#include "stages/colour/conversion.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/bands/layout.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

}  // namespace

std::shared_ptr<const ColourTable> IccConverter::table_for(const IccConversion& conversion) {
  constexpr std::size_t most_entries = 8;
  // The lock is held while a table is made, since the waiting threads mostly want the same table.
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, conversion, &Entry::first);
  if (found != entries_.end()) {
    return found->second;
  }
  entries_.emplace_front(conversion,
                         std::make_shared<const ColourTable>(make_colour_table(conversion)));
  if (entries_.size() > most_entries) {
    entries_.pop_back();
  }
  return entries_.front().second;
}

Image IccConverter::convert(Context& context, const Image& image, const IccConversion& conversion) {
  const std::shared_ptr<const ColourTable> table = table_for(conversion);
  Image result = image;
  result.space = Space::srgb;
  result.info.colour = conversion.colour;
  const bool is_untagged_srgb =
      conversion.source.empty() && conversion.target.empty() && conversion.colour == Colour::rgb;
  if (!is_untagged_srgb && conversion.source != table->profile) {
    const int from_bands = bands_of(conversion.colour);
    const int to_bands = bands_of(table->colour);
    replace_bands(result.info, from_bands, to_bands, table->colour);
    Call call{"icc", "convert_by_table", tone_arguments(image.info), 30.0 * from_bands};
    call.arguments.insert(call.arguments.end(),
                          {from_bands, to_bands, table->points, static_cast<int>(table->by_roots)});
    result =
        result.computed_by(context.add(image.info.size, result.info.bands,
                                       {{image.node}, context.add_numbers(table->values)}, call));
  }
  result.info.icc_profile = table->profile;
  return result;
}

Image IccConverter::to_srgb(Context& context, const Image& image) {
  const ImageInfo& info = image.info;
  const bool is_unstated_rgb = info.colour == Colour::grey && info.bands == 3 && !info.alpha;
  const Colour colour = is_unstated_rgb ? Colour::rgb : info.colour;
  const Blob profile = fitting_profile(info, colour);
  if (profile.empty() || image.space != Space::srgb || !info.metadata.palette.empty()) {
    return image;
  }
  const IccConversion conversion{.colour = colour,
                                 .source = profile,
                                 .target = colour == Colour::grey ? srgb_grey_profile() : Blob(),
                                 .intent = icc_intents().front()};
  try {
    if (table_for(conversion)->is_identity) {
      return image;
    }
  } catch (const Error&) {
    // Viewers show an image whose profile is damaged as sRGB.
    return image;
  }
  context.mark_revised();
  return convert(context, image, conversion);
}

Blob fitting_profile(const ImageInfo& info, Colour colour) {
  return is_profile_of_other_colour(info.icc_profile, colour) ? Blob() : info.icc_profile;
}

const Image& use_srgb_values(Context& context, IccConverter& converter) {
  const ImageInfo& info = context.input().info;
  if (info.colour == Colour::cmyk) {
    fail(ErrorKind::job, "the image is CMYK, not sRGB; convert it with an `icc` stage first");
  }
  context.replace_input(converter.to_srgb(context, context.input()));
  return context.input();
}

void require_rgb_space(const Image& image) {
  const Space space = apparent_space(image);
  if (space == Space::lab || space == Space::hsv) {
    fail(ErrorKind::job, "the image is {}; convert it with 'colorspace: srgb' first",
         space == Space::lab ? "Lab" : "HSV");
  }
}

Colour apparent_colour(const ImageInfo& info) {
  if (info.colour != Colour::grey || plain_bands(info) == 1) {
    return info.colour;
  }
  if (plain_bands(info) != 3 || (info.alpha && info.alpha->band != 3)) {
    fail(ErrorKind::job,
         "the image's {} bands are neither grey nor RGB; pick one or three, as with "
         "'bands: [0, 1, 2]'",
         info.bands);
  }
  return Colour::rgb;
}

Space apparent_space(const Image& image) {
  return image.space == Space::linear || plain_bands(image.info) >= 3 ? image.space : Space::srgb;
}

}  // namespace millrace::stages
