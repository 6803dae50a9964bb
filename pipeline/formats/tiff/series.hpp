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
  std::vector<Axis> axes;           ///< The axes, or none if the planes are merely pages.
  std::vector<BandMetadata> bands;  ///< The name and OME channel of each band, if they are known.
  std::optional<PixelSize> pixel_size;
  std::string name;
  int significant_bits = 0;  ///< The bits that the description states, or 0.
  OmeElements ome;
  std::map<std::int64_t, Properties> ome_planes;  ///< BandMetadata::plane, by page.

  std::int64_t planes() const { return std::ssize(pages) / channels; }
};

/// The program or convention that a file's description follows.
enum class Convention { none, ome, imagej, tifffile, microscope };

/// How the first ImageDescription of a file arranges its pages.
struct Contents {
  std::vector<Series> series;
  /// The file has one directory, and the pixels of all planes follow each other from its first
  /// strip on. Series::pages then counts those planes.
  bool is_behind_one_page = false;
  std::vector<std::string> unread_metadata;
  Convention convention = Convention::none;
  /// The latest revision that changed how these pages are arranged.
  Revision revision = Revision::first;
};

/// Arranges all pages that are planes into series. A description that contradicts the pages is
/// ignored.
Contents read_contents(const IfdReader& tiff, const Pages& pages);

/// Arranges `pages` along `dimensions`, which go from the slowest to the fastest and whose sizes
/// multiply to the number of pages. The dimension named 'C' gives the channels. If any is not C, Z
/// or T, the series has no axes.
Series arrange_series(std::vector<Axis> dimensions, const std::vector<std::int64_t>& pages);

/// The product of the sizes, or nothing if a size is below 1 or the product is above `max_pages`.
std::optional<std::int64_t> page_count_of(const std::vector<Axis>& dimensions);

/// Whether all pages at `indices` can be in one stack.
bool are_alike(const Pages& pages, const std::vector<std::int64_t>& indices);

/// Parses a finite number above 0.
std::optional<double> parse_positive(std::string_view text);
/// Parses an integer that is 0 or more.
std::optional<std::int64_t> parse_count(std::string_view text);

/// The attribute Color of an OME Channel.
Properties ome_colour(std::uint8_t red, std::uint8_t green, std::uint8_t blue);

/// The length of an OME unit in micrometres, or nothing if `unit` is not a unit of length.
std::optional<double> length_of_unit(std::string_view unit);

bool is_ome_xml(std::string_view description);

/// Makes a series of each OME Image that is in this file. Refuses an Image that is partly in
/// another file.
Contents read_ome_contents(const storage::File& file, const Pages& pages, std::string_view xml);

/// The OME-XML of a file that holds `stack`. `levels_of` counts the levels of a group's planes.
std::string ome_description(const Stack& stack,
                            const std::function<int(const ImageInfo&)>& levels_of);

}  // namespace millrace::formats::tiff
