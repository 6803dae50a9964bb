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
#include "storage/location.hpp"

namespace millrace::formats::tiff {

// ImageJ's own tags, and the words of their header: "IJIJ", "labl" and "luts".
constexpr std::uint16_t imagej_lengths_tag = 50838;
constexpr std::uint16_t imagej_entries_tag = 50839;
constexpr std::uint32_t imagej_magic = 0x494A494A;
constexpr std::uint32_t imagej_labels_type = 0x6C61626C;
constexpr std::uint32_t imagej_luts_type = 0x6C757473;

/// Pages that make up one image or stack.
struct Series {
  /// For each plane, the page of each of its channels. Those of the nth of Contents::other_files
  /// are counted from (n + 1) * `max_pages`.
  std::vector<std::int64_t> pages;
  std::int64_t channels = 1;
  std::vector<Axis> axes;           ///< The axes, or none if the planes are merely pages.
  std::vector<Axis> unnamed_axes;   ///< See Metadata::unnamed_axes.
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
  std::vector<storage::Location> other_files;  ///< The further files that an OME-TIFF needs.
  std::vector<std::string> unread_metadata;
  Convention convention = Convention::none;
  /// The latest revision that changed how these pages are arranged.
  Revision revision = Revision::first;
};

/// Arranges all pages that are planes into series. A description that contradicts the pages is
/// ignored. Other files are looked for beside `location`.
Contents read_contents(const IfdReader& tiff, const Pages& pages,
                       const std::optional<storage::Location>& location);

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

/// The reverse, as 0xRRGGBB.
std::optional<std::uint32_t> colour_of_channel(const Properties& channel);

bool is_ome_xml(std::string_view description);

/// Makes a series of each OME Image that has a plane in this file.
Contents read_ome_contents(const storage::File& file, const Pages& pages, std::string_view xml,
                           const std::optional<storage::Location>& location);

/// The OME-XML of a file that holds `stack`. `levels_of` counts the levels of a group's planes.
std::string ome_description(const Stack& stack,
                            const std::function<int(const ImageInfo&)>& levels_of);

}  // namespace millrace::formats::tiff
