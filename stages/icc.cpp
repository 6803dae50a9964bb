#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "stage/pixel_rules.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/colour/sources.hpp"
#include "stages/icc/colour_table.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

/// A table takes longer to make than a photograph takes to convert, and a batch has few profiles.
class RecentColourTables {
 public:
  std::shared_ptr<const ColourTable> get(const IccConversion& conversion) {
    // The lock is held while a table is made, since those who wait mostly want the same one.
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

 private:
  using Entry = std::pair<IccConversion, std::shared_ptr<const ColourTable>>;
  static constexpr std::size_t most_entries = 8;

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

IccConversion asked_conversion(const Context& context) {
  const Image& input = context.input();
  const Arguments& arguments = context.arguments();
  if (apparent_space(input) != Space::srgb) {
    fail(ErrorKind::job,
         "no profile describes the image after `linearize` or `colorspace`; put `icc` first, or "
         "'colorspace: srgb' before it");
  }
  IccConversion conversion{.colour = apparent_colour(input.info),
                           .source = input.info.icc_profile,
                           .intent = arguments.text("intent")};
  if (conversion.colour == Colour::cmyk && conversion.source.empty()) {
    fail(ErrorKind::job,
         "the image is CMYK and has no profile, so its inks are unknown; embed the press's "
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

Image build_icc(Context& context, RecentColourTables& tables) {
  const Image& input = context.input();
  const IccConversion conversion = asked_conversion(context);
  const std::shared_ptr<const ColourTable> table = tables.get(conversion);
  Image result = input;
  result.space = Space::srgb;
  result.info.colour = conversion.colour;
  const bool is_untagged_srgb =
      conversion.source.empty() && conversion.target.empty() && conversion.colour == Colour::rgb;
  if (!is_untagged_srgb && conversion.source != table->profile) {
    const int from_bands = bands_of(conversion.colour);
    const int to_bands = bands_of(table->colour);
    replace_bands(result.info, from_bands, to_bands, table->colour);
    Call call{"icc", "convert_by_table", tone_arguments(input.info), 30.0 * from_bands};
    call.arguments.insert(call.arguments.end(),
                          {from_bands, to_bands, table->points, static_cast<int>(table->by_roots)});
    result =
        result.computed_by(context.add(input.info.size, result.info.bands,
                                       {{input.node}, context.add_numbers(table->values)}, call));
  }
  result.info.icc_profile = table->profile;
  return result;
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
          .build = [tables = std::make_shared<RecentColourTables>()](Context& context) {
            return build_icc(context, *tables);
          }};
}

}  // namespace millrace::stages
