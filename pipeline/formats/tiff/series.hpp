#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "formats/dataset.hpp"
#include "formats/tiff/pages.hpp"

namespace millrace::formats::tiff {

/// Pages that make up one image or stack.
struct Series {
  /// For each plane, the page of each of its channels.
  std::vector<std::int64_t> pages;
  std::int64_t channels = 1;
  std::vector<Axis> axes;           ///< Empty if the planes are merely pages.
  std::vector<BandMetadata> bands;  ///< Empty, or the name and channel of each band.
  std::optional<PixelSize> pixel_size;
  std::string name;
  int significant_bits = 0;  ///< 0 if the description does not say.
  OmeElements ome;
  std::map<std::int64_t, Properties> ome_planes;  ///< BandMetadata::plane, by page.

  std::int64_t planes() const { return std::ssize(pages) / channels; }
};

/// The program or convention that a file's description follows.
enum class Convention { none, ome, imagej, tifffile, microscope };

/// What a file's first description makes of its pages.
struct Contents {
  std::vector<Series> series;
  /// The series count planes that follow each other in the file, from the one page's pixels on.
  bool is_behind_one_page = false;
  std::vector<std::string> unread_metadata;
  Convention convention = Convention::none;
  Revision revision = Revision::first;  ///< The latest that changed which pages make a plane.
};

/// Every page that is a plane is in it. A description that the pages belie is ignored.
Contents read_contents(const IfdReader& tiff, const Pages& pages);

/// `dimensions` go from the slowest to the fastest, and their sizes multiply to the number of
/// `pages`. One named 'C' is the channels. If any is not C, Z or T, there are no axes.
Series arrange_series(std::vector<Axis> dimensions, const std::vector<std::int64_t>& pages);

/// The product of the sizes, if each is at least 1 and it is at most `max_pages`.
std::optional<std::int64_t> page_count_of(const std::vector<Axis>& dimensions);

/// Whether all pages at `indices` can be in one stack.
bool are_alike(const Pages& pages, const std::vector<std::int64_t>& indices);

/// Empty unless the text is a finite number above 0.
std::optional<double> parse_positive(std::string_view text);
/// Empty unless it is a whole number from 0 on.
std::optional<std::int64_t> parse_count(std::string_view text);

/// The attribute Color of an OME Channel.
Properties ome_colour(std::uint8_t red, std::uint8_t green, std::uint8_t blue);

/// In micrometres. Empty if OME has no such unit of length.
std::optional<double> length_of_unit(std::string_view unit);

bool is_ome_xml(std::string_view description);

/// A series for each Image that is in this file. Refuses one that is partly in another.
Contents read_ome_contents(const storage::File& file, const Pages& pages, std::string_view xml);

/// The OME-XML of a file that holds `stack`. `levels_of` counts the levels of a group's planes.
std::string ome_description(const Stack& stack,
                            const std::function<int(const ImageInfo&)>& levels_of);

}  // namespace millrace::formats::tiff
