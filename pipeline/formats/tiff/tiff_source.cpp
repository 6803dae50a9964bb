#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tiff.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/image_info.hpp"
#include "core/units.hpp"
#include "formats/adapters.hpp"
#include "formats/dataset.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/tiff/driver.hpp"
#include "formats/tiff/interpretation.hpp"
#include "formats/tiff/metadata_tags.hpp"
#include "formats/tiff/pages.hpp"
#include "formats/tiff/series.hpp"
#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {
namespace {

/// The directories of one channel of a plane.
struct ChannelPages {
  IfdReader tiff;  ///< The channels of an OME-TIFF may lie in different files.
  std::vector<LevelPages> levels;
  std::int64_t frame = 0;  ///< The index among the planes that share one directory.
  Properties ome_plane;
};

/// The directories that hold one level of a plane, one for each channel.
struct StoredLevel {
  PixelFormat format;
  std::vector<SegmentStorage> channels;

  /// All channels as one image, as stored and without metadata.
  ImageInfo info() const {
    ImageInfo all = format.info;
    if (channels.size() > 1) {
      all.bands *= static_cast<int>(channels.size());
      all.colour = Colour::grey;
      all.alpha.reset();
    }
    return all;
  }

  std::unique_ptr<BlockSource> open(const ImageInfo& stored, const ReadOptions& options) const {
    return open_stored(channels, stored, absent_values(format, stored), options.host_budget_bytes);
  }
};

void add_channel(StoredLevel& level, const IfdReader& tiff, std::uint64_t directory_offset,
                 std::int64_t frame) {
  const Ifd tags(tiff, directory_offset);
  tags.check_values();
  const PixelFormat format = read_pixel_format(tags);
  const SegmentStorage& storage = level.channels.emplace_back(read_storage(tags, format, frame));
  if (level.channels.size() == 1) {
    level.format = format;
  }
  const SegmentStorage& first = level.channels.front();
  const auto form = [](const PixelFormat& each, const SegmentStorage& where) {
    return std::tuple(each.info.size, each.info.bands, each.info.type, each.bits, each.model,
                      where.segments.block, where.packing.subsampling);
  };
  if (form(format, storage) != form(level.format, first)) {
    refuse(tiff.file(), "channels that differ in their samples, tiles or strips",
           "tiffcp -t -c zip IN OUT.tif");
  }
  if (std::ssize(level.channels) * format.info.bands > max_bands) {
    tiff.file().fail("its channels have more bands than the limit of {}", max_bands);
  }
}

StoredLevel read_level(const IfdReader& tiff, const std::vector<ChannelPages>& channels,
                       int index) {
  StoredLevel level;
  for (const ChannelPages& channel : channels) {
    check_level(channel.tiff.file(), index, std::ssize(channel.levels));
    add_channel(level, channel.tiff, channel.levels[index].image.offset, channel.frame);
  }
  const Size segment = level.channels.front().segments.block;
  if (level.channels.front().tiled &&
      segment.area() * level.info().pixel_bytes() > max_tile_bytes) {
    tiff.file().fail(
        "the header claims {} channels in tiles of {}x{} pixels; the limit is {} a tile",
        channels.size(), segment.width, segment.height, format_bytes(max_tile_bytes));
  }
  return level;
}

void add_channel_metadata(const std::vector<ChannelPages>& channels, ImageInfo& info) {
  const int page_bands = info.bands / static_cast<int>(channels.size());
  for (std::size_t index = 1; index < channels.size(); ++index) {
    const std::vector<BandMetadata> bands = read_band_tags(
        channels[index].tiff, channels[index].levels.front().image.offset, page_bands);
    if (!bands.empty()) {
      info.metadata.bands.resize(info.bands);
      std::ranges::copy(bands, &info.metadata.bands[index * page_bands]);
    }
  }
}

void add_series_metadata(const Series& series, ImageInfo& info) {
  info.metadata.name = series.name;
  info.metadata.ome = series.ome;
  if (series.pixel_size) {
    info.metadata.pixel_size = series.pixel_size;
  }
  const auto is_blank = [](const BandMetadata& band) { return band == BandMetadata(); };
  if (std::ssize(series.bands) != info.bands || std::ranges::all_of(series.bands, is_blank)) {
    return;
  }
  info.metadata.bands.resize(info.bands);
  for (int index = 0; index < info.bands; ++index) {
    BandMetadata& band = info.metadata.bands[index];
    band.channel = series.bands[index].channel;
    band.channel_elements = series.bands[index].channel_elements;
    if (!series.bands[index].name.empty()) {
      band.name = series.bands[index].name;
    }
  }
}

void add_ome_planes(const std::vector<ChannelPages>& channels, ImageInfo& info) {
  const int page_bands = info.bands / static_cast<int>(channels.size());
  for (int band = 0; band < info.bands; ++band) {
    if (const Properties& plane = channels[band / page_bands].ome_plane; !plane.empty()) {
      info.metadata.bands.resize(info.bands);
      info.metadata.bands[band].plane = plane;
    }
  }
}

/// Describes the stored samples of `level`, with the metadata of its plane's full-size directory.
Header describe_level(const IfdReader& tiff, const StoredLevel& level,
                      const std::vector<ChannelPages>& channels, const Series& series) {
  const Page& full = channels.front().levels.front().image;
  Header header{.info = level.info()};
  ImageInfo& info = header.info;
  info.size = full.size();
  check_limits(tiff.file(), info);
  header.unread_metadata = read_metadata_tags(Ifd(tiff, full.offset), info);
  add_channel_metadata(channels, info);
  add_series_metadata(series, info);
  add_ome_planes(channels, info);
  if (level.channels.size() == 1) {
    info.metadata.palette = level.format.palette;
  }
  if (level.format.info.size != info.size) {
    info = resized(info, level.format.info.size);
  }
  return header;
}

bool expands_palette(const PixelFormat& format, const ImageInfo& stored,
                     const ReadOptions& options) {
  return format.model == ColourModel::palette && !stored.metadata.palette.empty() &&
         options.expands_palette(stored.kind);
}

void apply_significant_bits(int bits, ImageInfo& info) {
  const SampleTraits& sample = traits(info.type);
  const double white = std::ldexp(1, std::clamp(bits, 0, 32) - (sample.lowest < 0 ? 1 : 0)) - 1;
  if (!sample.is_float && white >= 1 && white < info.white) {
    info.white = white;
    info.revision = Revision::second;
  }
}

/// Decides the image's kind, and with that how its samples are read.
void apply_kind(const Contents& contents, const Series& series, const ReadOptions& options,
                PixelFormat& format, Header& stored) {
  ImageInfo& info = stored.info;
  const int stated_bits = take_significant_bits(info.metadata);
  if (contents.convention != Convention::none) {
    info.metadata.is_array = true;
    info.metadata.has_channel_pages =
        series.channels > 1 &&
        (contents.convention == Convention::imagej || contents.convention == Convention::tifffile);
    info.metadata.unnamed_axes = series.unnamed_axes;
    info.kind = std::max(info.kind, ImageKind::measurement);
  }
  info.kind = options.kind.value_or(implied_kind(info, info.kind));
  info.revision = std::max(info.revision, contents.revision);
  if (!info.metadata.palette.empty() && !options.expand_palette &&
      !expands_palette(format, info, options)) {
    info.revision = Revision::second;
  }
  if (info.kind != ImageKind::picture) {
    keep_stored_values(format, info);
    // tifffile marks every Boolean array as min-is-white, which says nothing of how to show it.
    if (contents.convention == Convention::tifffile && format.bits == 1) {
      info.metadata.is_min_white = false;
    }
  }
  if (format.bits >= 8 && format.model == ColourModel::plain) {
    apply_significant_bits(series.significant_bits > 0 ? series.significant_bits : stated_bits,
                           info);
  }
}

std::unique_ptr<BlockSource> open_pixels(const storage::File& file, const StoredLevel& level,
                                         const ImageInfo& stored, const ReadOptions& options) {
  const PixelFormat& format = level.format;
  if (format.model != ColourModel::wide_ids) {
    const auto interpret =
        expands_palette(format, stored, options) ? with_palette_expanded : interpreted;
    return interpret(level.open(stored, options), format);
  }
  if (stored.kind != ImageKind::labels) {
    refuse(file, "64-bit integer samples, other than ids read with -I kind=labels,",
           "gdal_translate -ot Float64 IN OUT.tif");
  }
  return with_ids_narrowed(level.open(stored, options), file.name());
}

/// Removes and parses GDAL's NODATA_VALUES item. It names a colour, so a pixel is nodata only if
/// all its bands match.
std::optional<std::uint64_t> take_missing_colour(Header& stored) {
  Items& items = stored.info.metadata.items;
  if (!items.contains("") || !items[""].contains("NODATA_VALUES")) {
    return std::nullopt;
  }
  const std::string text = items[""].extract("NODATA_VALUES").mapped();
  std::erase_if(items, [](const auto& domain) { return domain.second.empty(); });
  const std::optional<std::int64_t> value = parse_count(text.substr(0, text.find(' ')));
  const ImageInfo& info = stored.info;
  if (value && !traits(info.type).is_float &&
      text == fmt::to_string(fmt::join(std::vector(info.bands, *value), " "))) {
    return value;
  }
  stored.unread_metadata.emplace_back("nodata colour (NODATA_VALUES)");
  return std::nullopt;
}

/// Returns a function that opens the mask, or an empty function. Without a mask directory, a mask
/// is made from the nodata index of an expanded palette, or from a nodata colour.
SourceOpener find_mask(const IfdReader& tiff, std::uint64_t mask_offset, const StoredLevel& level,
                       const ImageInfo& stored, std::optional<std::uint64_t> missing_colour,
                       const ReadOptions& options) {
  if (mask_offset != 0) {
    StoredLevel mask;
    add_channel(mask, tiff, mask_offset, 0);
    const ImageInfo info = mask.info();
    if (info.size != stored.size) {
      tiff.file().fail("the TIFF header is damaged: its mask is not of its size");
    }
    return [=] {
      const std::vector<double> absent(info.bands);
      return as_mask(open_stored(mask.channels, info, absent, options.host_budget_bytes),
                     info.bands, 0);
    };
  }
  if (expands_palette(level.format, stored, options) && stored.nodata &&
      can_hold(stored.type, *stored.nodata)) {
    return [=] {
      return as_mask(level.open(stored, options), 1, static_cast<std::uint64_t>(*stored.nodata));
    };
  }
  if (missing_colour) {
    return [=] { return as_mask(level.open(stored, options), stored.bands, *missing_colour); };
  }
  return {};
}

std::vector<Size> level_sizes(const std::vector<LevelPages>& levels, int orientation) {
  std::vector<Size> sizes;
  if (levels.size() > 1) {
    for (const LevelPages& level : levels) {
      const Size size = level.image.size();
      sizes.push_back(orientation >= ORIENTATION_LEFTTOP ? size.transposed() : size);
    }
  }
  return sizes;
}

/// Opens a plane of `series` as `options` say.
std::unique_ptr<BlockSource> open_plane_source(const std::vector<ChannelPages>& channels,
                                               const Series& series, const Contents& contents,
                                               const ReadOptions& options) {
  const IfdReader& tiff = channels.front().tiff;
  const std::vector<LevelPages>& levels = channels.front().levels;
  StoredLevel level = read_level(tiff, channels, options.level);
  Header stored = describe_level(tiff, level, channels, series);
  apply_kind(contents, series, options, level.format, stored);
  if (level.channels.front().is_mislabelled_jpeg) {
    stored.info.revision = Revision::second;
  }
  const std::optional<std::uint64_t> missing_colour = take_missing_colour(stored);

  const int orientation = options.orient ? stored.info.metadata.orientation : ORIENTATION_TOPLEFT;
  const auto orient = [orientation,
                       folder = options.spool_folder](std::unique_ptr<BlockSource> source) {
    return upright(std::move(source), orientation, folder);
  };
  std::unique_ptr<BlockSource> pixels =
      orient(open_pixels(tiff.file(), level, stored.info, options));
  SourceOpener mask = find_mask(tiff, levels[options.level].mask_offset, level, stored.info,
                                missing_colour, options);
  if (mask) {
    mask = [=] { return orient(mask()); };
  }

  Header header = pixels->header();
  check_limits(tiff.file(), header.info);
  header.info.masked = mask != nullptr;
  header.levels = level_sizes(levels, orientation);
  header.has_averaged_levels = !header.levels.empty();
  header.unread_metadata = stored.unread_metadata;
  std::ranges::copy(contents.unread_metadata, std::back_inserter(header.unread_metadata));
  if (levels.front().mask_offset != 0 && !mask) {
    header.unread_metadata.emplace_back("mask, which this level lacks,");
  }
  return with_header(std::move(pixels), std::move(header), std::move(mask));
}

struct OpenTiff {
  explicit OpenTiff(storage::File file) : tiff(std::move(file)), pages(tiff) {}

  IfdReader tiff;
  Pages pages;
};

class TiffDataset final : public Dataset {
 public:
  TiffDataset(storage::File file, ReadOptions options,
              const std::optional<storage::Location>& location)
      : own_(std::move(file)),
        options_(std::move(options)),
        contents_(read_contents(own_.tiff, own_.pages, location)) {
    planes_.count = 0;
    for (const Series& series : contents_.series) {
      first_planes_.push_back(planes_.count);
      planes_.count += series.planes();
      planes_.series.push_back({series.planes(), series.axes});
      if (series.channels > max_bands) {
        own_.tiff.file().fail("it has {} channels; the limit is {}", series.channels, max_bands);
      }
    }
    if (planes_.count > max_planes) {
      own_.tiff.file().fail("it has {} planes; the limit is {}", planes_.count, max_planes);
    }
  }

  const Planes& planes() const override { return planes_; }

  std::unique_ptr<BlockSource> open_plane(std::int64_t page) override {
    ensure(page >= 0 && page < planes_.count, "the plane exists");
    const auto first = std::prev(std::ranges::upper_bound(first_planes_, page));
    const Series& series = contents_.series[first - first_planes_.begin()];
    std::vector<ChannelPages> channels;
    for (const std::int64_t index :
         std::span(series.pages).subspan((page - *first) * series.channels, series.channels)) {
      channels.push_back(channel_at(index, series));
      if (const auto plane = series.ome_planes.find(index); plane != series.ome_planes.end()) {
        channels.back().ome_plane = plane->second;
      }
    }
    return open_plane_source(channels, series, contents_, options_);
  }

 private:
  ChannelPages channel_at(std::int64_t index, const Series& series) {
    if (contents_.is_behind_one_page) {
      return {own_.tiff, own_.pages.levels_of(0), index};
    }
    if (index < max_pages) {
      return {own_.tiff, own_.pages.levels_of(index)};
    }
    const OpenTiff& other = open_other(index / max_pages - 1);
    const std::int64_t page = index % max_pages;
    if (!own_pages_.contains(&series)) {
      own_pages_[&series] = std::ranges::min(series.pages);
    }
    if (page >= std::ssize(other.pages.all()) ||
        !other.pages.all()[page].matches(own_.pages.all()[own_pages_[&series]])) {
      other.tiff.file().fail("its page {} is missing, or is not the plane that {} describes", page,
                             own_.tiff.file().name());
    }
    return {other.tiff, other.pages.levels_of(page)};
  }

  const OpenTiff& open_other(std::int64_t number) {
    constexpr std::size_t most_open_files = 64;
    if (!others_.contains(number) && others_.size() == most_open_files) {
      others_.clear();
    }
    if (!others_.contains(number)) {
      others_.try_emplace(number, contents_.other_files.at(number).open());
    }
    return others_.at(number);
  }

  OpenTiff own_;
  std::map<std::int64_t, OpenTiff> others_;
  std::map<const Series*, std::int64_t> own_pages_;  ///< A page of this file in each series.
  ReadOptions options_;
  Contents contents_;
  std::vector<std::int64_t> first_planes_;  ///< The index of each series' first plane.
  Planes planes_;
};

/// Hamamatsu's files pass 4 GiB without being BigTIFFs: the offset in their header has 64 bits.
std::uint64_t first_directory_of_slide(const IfdReader& tiff) {
  if (tiff.is_bigtiff() || tiff.order() == std::endian::big) {
    return tiff.first_offset();
  }
  const std::uint64_t wide = tiff.read_integers(TagValues{4, 1, 8}, 0, 1).front();
  const bool is_near_the_end = tiff.size_bytes() - wide < 4 * gib;
  return is_near_the_end ? wide : tiff.first_offset();
}

}  // namespace

bool recognises(const storage::File& file) {
  using namespace std::string_view_literals;
  const std::string start = file.peek(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

std::unique_ptr<Dataset> open_image(storage::File file, const ReadOptions& options,
                                    const std::optional<storage::Location>& location) {
  return std::make_unique<TiffDataset>(std::move(file), options, location);
}

std::vector<std::filesystem::path> other_files_of(const storage::File& file,
                                                  const storage::Location& location) {
  const IfdReader tiff(file.duplicate());
  const std::string description = Ifd(tiff).text(TIFFTAG_IMAGEDESCRIPTION);
  std::vector<std::filesystem::path> paths;
  if (description.find("FileName") != std::string::npos ||
      description.find("BinaryOnly") != std::string::npos) {
    for (const storage::Location& other : read_contents(tiff, Pages(tiff), location).other_files) {
      paths.push_back(other.path());
    }
  }
  return paths;
}

bool is_vendor_slide(const storage::File& file) {
  const IfdReader tiff(file.duplicate());
  const Ifd first(tiff, first_directory_of_slide(tiff));
  const auto start_of = [&](std::uint16_t tag) { return first.text(tag, 4 * kib); };
  const std::string description = start_of(TIFFTAG_IMAGEDESCRIPTION);
  const std::string software = start_of(TIFFTAG_SOFTWARE);
  const std::uint64_t compression = first.number(TIFFTAG_COMPRESSION, COMPRESSION_NONE);

  const bool is_aperio_jpeg_2000 =
      description.starts_with("Aperio") && (compression == 33003 || compression == 33005);
  const bool is_hamamatsu = first.has(65420);
  const bool is_leica = description.find("leica-microsystems.com/scn") != std::string::npos;
  const bool is_philips =
      software.starts_with("Philips") && description.find("DPUfsImport") != std::string::npos;
  const bool is_trestle = software.starts_with("MedScan");
  const bool is_ventana = start_of(TIFFTAG_XMLPACKET).find("<iScan") != std::string::npos;
  return is_aperio_jpeg_2000 || is_hamamatsu || is_leica || is_philips || is_trestle || is_ventana;
}

}  // namespace millrace::formats::tiff
