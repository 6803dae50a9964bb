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
  /// Applies the conversion. The result carries the target's profile.
  graph::Image convert(graph::Context& context, const graph::Image& image,
                       const IccConversion& conversion);

  /// Converts an image to sRGB; grey stays grey. The image is returned as it is unless it has a
  /// usable profile whose colours differ from sRGB's.
  graph::Image to_srgb(graph::Context& context, const graph::Image& image);

 private:
  using Entry = std::pair<IccConversion, std::shared_ptr<const ColourTable>>;

  std::shared_ptr<const ColourTable> table_for(const IccConversion& conversion);

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

/// Returns the image's profile, or none if the profile is for another colour model.
Blob fitting_profile(const ImageInfo& info, Colour colour);

/// Replaces the stage's input with its conversion to sRGB, and returns it. Throws ErrorKind::job
/// for CMYK.
const graph::Image& use_srgb_values(graph::Context& context, IccConverter& converter);

/// Throws ErrorKind::job if the image is Lab or HSV.
void require_rgb_space(const graph::Image& image);

/// Returns the colour model of the first bands. Bands with no stated colour count as grey if there
/// is one and as RGB if there are three. Any other count throws ErrorKind::job.
Colour apparent_colour(const ImageInfo& info);

/// Returns the image's colour space. Fewer than three bands of Lab or HSV count as plain grey.
graph::Space apparent_space(const graph::Image& image);

}  // namespace millrace::stages
