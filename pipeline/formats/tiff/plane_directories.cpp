#include "formats/tiff/plane_directories.hpp"

#include <tiff.h>

#include <algorithm>
#include <iterator>

#include "formats/dataset.hpp"
#include "formats/tiff/directory.hpp"
#include "formats/tiff/metadata_tags.hpp"

namespace millrace::formats::tiff {
namespace {

std::uint16_t photometric_of(Colour colour) {
  if (colour == Colour::grey) {
    return PHOTOMETRIC_MINISBLACK;
  }
  return colour == Colour::rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_SEPARATED;
}

void set_colour_tags(Directory& directory, const ImageInfo& info, const Coding& coding) {
  const std::uint16_t photometric =
      coding.is_ycbcr ? PHOTOMETRIC_YCBCR : photometric_of(info.colour);
  directory.set_shorts(TIFFTAG_PHOTOMETRIC, {photometric});

  const int first_extra = colour_bands(info.colour);
  std::vector<std::uint16_t> extras(info.bands - first_extra, EXTRASAMPLE_UNSPECIFIED);
  if (info.alpha) {
    extras.at(info.alpha->band - first_extra) =
        info.alpha->associated ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
  }
  if (!extras.empty()) {
    directory.set_shorts(TIFFTAG_EXTRASAMPLES, extras);
  }
}

/// The image that the directories of one channel hold.
ImageInfo channel_info(const PlanePlan& plan, int channel) {
  ImageInfo info = plan.info;
  info.bands = plan.pixels.bands;
  if (plan.channels > 1 && !info.metadata.bands.empty()) {
    info.metadata.bands = {plan.info.metadata.bands.at(channel)};
  }
  return info;
}

Directory directory_of(const PlanePlan& plan, const Raster& raster, bool big) {
  const Layer part = raster.part;
  const Coding& coding = plan.coding(part);
  Directory directory(big);
  directory.set_long(TIFFTAG_IMAGEWIDTH, plan.grid(part).image.width);
  directory.set_long(TIFFTAG_IMAGELENGTH, plan.grid(part).image.height);
  coding.set_tags(directory);
  directory.set_offsets(coding.tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, raster.offsets);
  directory.set_offsets(coding.tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS,
                        raster.lengths);
  if (part != Layer{}) {
    directory.set_long(TIFFTAG_SUBFILETYPE, (part.level > 0 ? FILETYPE_REDUCEDIMAGE : 0) |
                                                (part.is_mask ? FILETYPE_MASK : 0));
  }
  if (part.is_mask) {
    directory.set_shorts(TIFFTAG_PHOTOMETRIC, {PHOTOMETRIC_MASK});
    return directory;
  }
  const ImageInfo info = channel_info(plan, raster.channel);
  set_colour_tags(directory, info, coding);
  set_level_tags(directory, info);
  if (part.level == 0) {
    set_metadata_tags(directory, info);
  }
  return directory;
}

class PlaneDirectories {
 public:
  PlaneDirectories(const PlanePlan& plan, const std::vector<Raster>& rasters,
                   const Placing& placing)
      : layout_(plan.layout), rasters_(rasters), placing_(placing), offsets_(rasters.size() + 1) {
    for (const Raster& raster : rasters) {
      directories_.push_back(directory_of(plan, raster, placing.big));
      const auto [level, is_mask] = raster.part;
      if (raster.channel == 0 && !is_mask && level < std::ssize(placing.descriptions)) {
        directories_.back().set_text(TIFFTAG_IMAGEDESCRIPTION, placing.descriptions[level]);
      }
    }
    // The first time makes room for the offsets, which depend on that room.
    point_to_nested();
    offsets_.front() = placing.offset;
    for (std::size_t index = 0; index < rasters.size(); ++index) {
      offsets_[index + 1] = offsets_[index] + std::ssize(directories_[index].serialise(0));
    }
    point_to_nested();
  }

  std::vector<std::byte> serialise() const {
    std::vector<std::byte> bytes;
    for (std::size_t index = 0; index < rasters_.size(); ++index) {
      std::ranges::copy(directories_[index].serialise(offsets_[index], next_offset(index)),
                        std::back_inserter(bytes));
    }
    return bytes;
  }

 private:
  bool is_nested(std::size_t index) const {
    // Readers of OME-TIFF take every SubIFD for a level, so there all masks are pages.
    const Layer part = rasters_[index].part;
    return placing_.nests_levels && part.level > 0 && (!part.is_mask || layout_ != Layout::ome);
  }

  void point_to_nested() {
    std::vector<std::int64_t> nested;
    for (std::size_t index = rasters_.size(); index-- > 0;) {
      if (is_nested(index)) {
        nested.insert(nested.begin(), offsets_[index]);
      } else if (rasters_[index].part == Layer{} && !nested.empty()) {
        directories_[index].set_offsets(TIFFTAG_SUBIFD, nested);
        nested.clear();
      }
    }
  }

  std::int64_t next_offset(std::size_t index) const {
    if (is_nested(index)) {
      return 0;
    }
    for (std::size_t next = index + 1; next < rasters_.size(); ++next) {
      if (!is_nested(next)) {
        return offsets_[next];
      }
    }
    return placing_.next_offset;
  }

  Layout layout_;
  const std::vector<Raster>& rasters_;
  const Placing& placing_;
  std::vector<Directory> directories_;
  std::vector<std::int64_t> offsets_;  ///< Of each directory, and of their end.
};

}  // namespace

std::vector<std::byte> plane_directories(const PlanePlan& plan, const std::vector<Raster>& rasters,
                                         const Placing& placing) {
  return PlaneDirectories(plan, rasters, placing).serialise();
}

}  // namespace millrace::formats::tiff
