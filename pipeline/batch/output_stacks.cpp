#include "batch/output_stacks.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <tuple>
#include <vector>

namespace millrace::batch {
namespace {

bool are_alike(const ImageInfo& one, const ImageInfo& other) {
  const auto traits_of = [](const ImageInfo& info) {
    return std::tie(info.size, info.bands, info.type, info.colour, info.alpha, info.masked,
                    info.metadata.pixel_size);
  };
  return traits_of(one) == traits_of(other);
}

std::vector<Properties> ome_planes_of(const ImageInfo& info) {
  std::vector<Properties> planes;
  if (!info.metadata.ome.image.empty()) {
    std::ranges::transform(info.metadata.bands, std::back_inserter(planes), &BandMetadata::plane);
  }
  return planes;
}

/// Adds the plane at `position` in its series. Only a series of like planes keeps its axes.
void add_plane(formats::Stack& stack, const job::Output& output, const ImageInfo& info,
               const PlaneSeries& series, std::int64_t position) {
  if (position > 0 && are_alike(stack.groups.back().info, info)) {
    ++stack.groups.back().planes;
  } else {
    stack.groups.push_back({info});
  }
  formats::PlaneGroup& group = stack.groups.back();
  group.ome_planes.push_back(ome_planes_of(info));
  if (group.planes == series.count) {
    for (const Axis& axis : series.axes) {
      group.axes.push_back(output.metadata.others ? axis : Axis{axis.name, axis.size});
    }
  }
}

}  // namespace

OutputStacks::OutputStacks(plan::BoundJob& bound) : bound_(bound) {
  if (bound.planes().count == 1) {
    return;
  }
  for (std::size_t index = 0; index < bound.job().outputs.size(); ++index) {
    const job::Output& output = bound.job().outputs[index];
    const OutputFormat format = bound.format_of(index);
    for (std::int64_t plane = 0; plane < bound.planes().count; ++plane) {
      const std::optional<plan::FilePlane> place = bound.file_plane(index, plane);
      if (!place) {
        continue;
      }
      const ImageInfo info = bound.info_of(index, bound.position_of(plane));
      // This throws if the format cannot hold the plane.
      bound.driver_of(index).layout(output.path, info, format);
      if (format.is_stack) {
        add_plane(stacks_[{index, output.path_of(place->numbers)}], output, info, place->series,
                  place->index);
      }
    }
  }
}

formats::Stack OutputStacks::of(const FileKey& file, std::int64_t first_plane) const {
  if (const auto found = stacks_.find(file); found != stacks_.end()) {
    return found->second;
  }
  const ImageInfo info = bound_.info_of(file.first, bound_.position_of(first_plane));
  return {{{.info = info, .ome_planes = {ome_planes_of(info)}}}};
}

}  // namespace millrace::batch
