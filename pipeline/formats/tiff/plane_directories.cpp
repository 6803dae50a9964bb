#include "formats/tiff/plane_directories.hpp"

#include <fmt/format.h>
#include <tiff.h>
#include <nlohmann/json.hpp>

#include "core/geometry.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/tiff/metadata_tags.hpp"
#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {
namespace {

std::uint16_t photometric_of(Colour colour) {
  if (colour == Colour::grey) {
    return PHOTOMETRIC_MINISBLACK;
  }
  return colour == Colour::rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_SEPARATED;
}

void set_colour_tags(IfdWriter& directory, const ImageInfo& info, const Coding& coding) {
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

class PlaneDirectories {
 public:
  PlaneDirectories(const PlanePlan& plan, const std::vector<SegmentTable>& tables,
                   const Placement& placement)
      : layout_(plan.layout), tables_(tables), placement_(placement), offsets_(tables.size() + 1) {
    for (const SegmentTable& table : tables) {
      directories_.push_back(directory_of(plan, table, placement.big));
      const auto [level, is_mask] = table.layer;
      if (table.channel == 0 && !is_mask && level < std::ssize(placement.descriptions)) {
        directories_.back().set_text(TIFFTAG_IMAGEDESCRIPTION, placement.descriptions[level]);
      }
    }
    // The SubIFD tags are set twice. The first time gives each directory its final length, on which
    // the offsets depend.
    point_to_nested();
    offsets_.front() = placement.offset;
    for (std::size_t index = 0; index < tables.size(); ++index) {
      offsets_[index + 1] = offsets_[index] + std::ssize(directories_[index].serialise(0));
    }
    point_to_nested();
  }

  std::string serialise() const {
    std::string bytes;
    for (std::size_t index = 0; index < tables_.size(); ++index) {
      bytes += directories_[index].serialise(offsets_[index], next_offset(index));
    }
    return bytes;
  }

 private:
  bool is_nested(std::size_t index) const {
    // Readers of OME-TIFF take every SubIFD for a level, so there all masks are pages.
    const Layer layer = tables_[index].layer;
    return placement_.nests_levels && layer.level > 0 && (!layer.is_mask || layout_ != Layout::ome);
  }

  void point_to_nested() {
    std::vector<std::int64_t> nested;
    for (std::size_t index = tables_.size(); index-- > 0;) {
      if (is_nested(index)) {
        nested.insert(nested.begin(), offsets_[index]);
      } else if (tables_[index].layer == Layer{} && !nested.empty()) {
        directories_[index].set_offsets(TIFFTAG_SUBIFD, nested);
        nested.clear();
      }
    }
  }

  std::int64_t next_offset(std::size_t index) const {
    if (is_nested(index)) {
      return 0;
    }
    for (std::size_t next = index + 1; next < tables_.size(); ++next) {
      if (!is_nested(next)) {
        return offsets_[next];
      }
    }
    return placement_.next_offset;
  }

  Layout layout_;
  const std::vector<SegmentTable>& tables_;
  const Placement& placement_;
  std::vector<IfdWriter> directories_;
  /// The offset of each directory, and then the end of the last.
  std::vector<std::int64_t> offsets_;
};

/// The axes along which the pages lie, from the slowest. Plain pages have none.
std::vector<Axis> page_axes(const PlaneGroup& group, const OutputFormat& format) {
  std::vector<Axis> axes = group.axes;
  if (axes.empty() && page_count_of(group.info.metadata.unnamed_axes) == group.planes) {
    axes = group.info.metadata.unnamed_axes;
  }
  if (keeps_channel_pages(group.info, format)) {
    if (axes.empty() && group.planes > 1) {
      axes.push_back({'Q', group.planes});  // This is tifffile's name for an unknown axis.
    }
    axes.push_back({'C', group.info.bands});
  }
  return axes;
}

std::string shape_description(const PlaneGroup& group, Size size, const OutputFormat& format) {
  nlohmann::ordered_json json;
  json["shape"] = nlohmann::ordered_json::array();
  std::string names;
  for (const Axis& axis : page_axes(group, format)) {
    json["shape"].push_back(axis.size);
    names += axis.name;
  }
  const bool has_samples = group.info.bands > 1 && !keeps_channel_pages(group.info, format);
  json["shape"].insert(json["shape"].end(), {size.height, size.width});
  json["axes"] = names + (has_samples ? "YXS" : "YX");
  if (has_samples) {
    json["shape"].push_back(group.info.bands);
  }
  for (const Axis& axis : group.axes) {
    if (axis.step) {
      json["steps"][std::string{axis.name}] = {*axis.step, axis.unit};
    }
  }
  // A TIFF's text is ASCII.
  return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

IfdWriter directory_of(const PlanePlan& plan, const SegmentTable& table, bool big) {
  const Layer layer = table.layer;
  const Coding& coding = plan.coding(layer);
  IfdWriter directory(big);
  directory.set_long(TIFFTAG_IMAGEWIDTH, plan.grid(layer).image.width);
  directory.set_long(TIFFTAG_IMAGELENGTH, plan.grid(layer).image.height);
  coding.set_tags(directory);
  directory.set_offsets(coding.tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, table.offsets);
  directory.set_offsets(coding.tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS,
                        table.lengths);
  if (layer != Layer{}) {
    directory.set_long(TIFFTAG_SUBFILETYPE, (layer.level > 0 ? FILETYPE_REDUCEDIMAGE : 0) |
                                                (layer.is_mask ? FILETYPE_MASK : 0));
  }
  if (layer.is_mask) {
    directory.set_shorts(TIFFTAG_PHOTOMETRIC, {PHOTOMETRIC_MASK});
    return directory;
  }
  const ImageInfo info = channel_info(plan, table.channel);
  set_colour_tags(directory, info, coding);
  set_level_tags(directory, info);
  if (layer.level == 0) {
    set_metadata_tags(directory, info);
  }
  return directory;
}

std::string plane_directories(const PlanePlan& plan, const std::vector<SegmentTable>& tables,
                              const Placement& placement) {
  return PlaneDirectories(plan, tables, placement).serialise();
}

std::vector<std::string> stack_descriptions(const std::string& name, const Stack& stack,
                                            const OutputFormat& format) {
  const auto levels_of = [&](const ImageInfo& info) {
    return plan_plane(name, info, format).levels;
  };
  if (format.layout == Layout::ome) {
    return {ome_description(stack, levels_of)};
  }
  const PlaneGroup& group = stack.groups.front();
  std::vector<std::string> descriptions;
  // The description also lets a plain copy of an array be read back as a measurement.
  const bool is_lone_array = group.planes == 1 && format.layout == Layout::plain &&
                             group.info.metadata.is_array && group.info.kind != ImageKind::picture;
  if (stack.groups.size() == 1 && (!page_axes(group, format).empty() || is_lone_array) &&
      !group.info.masked) {
    const int levels = levels_of(group.info);
    for (int level = 0; level < levels; ++level) {
      descriptions.push_back(shape_description(group, halved(group.info.size, level), format));
    }
  }
  return descriptions;
}

std::string cog_preamble(bool has_mask) {
  // The space leaves room for GDAL to change NO to YES when it edits the file.
  const std::string keys = fmt::format(
      "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
      "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n {}",
      has_mask ? "MASK_INTERLEAVED_WITH_IMAGERY=YES\n" : "");
  std::string text =
      fmt::format("GDAL_STRUCTURAL_METADATA_SIZE={:06} bytes\n{}", keys.size(), keys);
  text.resize(round_up(std::ssize(text), 2));
  return text;
}

}  // namespace millrace::formats::tiff
