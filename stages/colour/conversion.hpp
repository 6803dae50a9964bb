#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "graph/context.hpp"
#include "stages/colour/colour_table.hpp"

namespace millrace::stages {

/// Converts images between ICC profiles. It keeps its latest tables, since a table takes longer to
/// make than a photograph takes to convert, and a batch has few profiles. Threads may share it.
class IccConverter {
 public:
  /// The result carries the target's profile.
  graph::Image convert(graph::Context& context, const graph::Image& image,
                       const IccConversion& conversion);

  /// For code that needs sRGB values. Grey stays grey. The image is returned as it is unless it has
  /// a usable profile that gives its values other colours than sRGB does.
  graph::Image to_srgb(graph::Context& context, const graph::Image& image);

 private:
  using Entry = std::pair<IccConversion, std::shared_ptr<const ColourTable>>;

  std::shared_ptr<const ColourTable> table_for(const IccConversion& conversion);

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

/// The image's profile, or none if that is for another colour space and so cannot describe it.
Blob fitting_profile(const ImageInfo& info, Colour colour);

/// For a stage that reads values as sRGB: refuses CMYK, and replaces an input that has another
/// profile with its conversion to sRGB. Returns the input.
const graph::Image& use_srgb_values(graph::Context& context, IccConverter& converter);

/// Refuses Lab and HSV.
void require_rgb_space(const graph::Image& image);

/// The colour of the first bands. Three with no stated colour count as RGB, and other numbers of
/// such bands but one are refused.
Colour apparent_colour(const ImageInfo& info);

/// The image's space. Bands that were split off Lab or HSV are only grey.
graph::Space apparent_space(const graph::Image& image);

}  // namespace millrace::stages
