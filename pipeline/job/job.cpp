#include "job/job.hpp"

#include <algorithm>
#include <span>

#include "core/url.hpp"

namespace millrace::job {

std::string Input::shown_path() const {
  return millrace::shown_path(path.native());
}

bool Output::has_placeholder(std::string_view name) const {
  for (std::size_t index = 1; index < path_pieces.size(); index += 2) {
    if (path_pieces[index] == name) {
      return true;
    }
  }
  return false;
}

std::filesystem::path Output::path_of(const PlaneNumbers& numbers) const {
  if (!is_split()) {
    return path;
  }
  std::string text = path_pieces.front();
  for (std::size_t index = 1; index < path_pieces.size(); index += 2) {
    const std::string& name = path_pieces[index];
    const std::int64_t along_axis = name == "t" ? numbers.t : numbers.z;
    text += std::to_string(name == "page" ? numbers.page : along_axis) + path_pieces[index + 1];
  }
  return text;
}

PlaneSeries Output::in_one_file(PlaneSeries series) const {
  if (has_placeholder("t")) {
    series = series.with({'T'});
  }
  if (has_placeholder("z")) {
    series = series.with({'Z'});
  }
  return has_placeholder("page") ? PlaneSeries{} : series;
}

PlaneNumbers Job::numbers_of(const PlaneNumbering& planes, std::int64_t plane) const {
  const PlanePosition position = planes.position_of(plane);
  PlaneNumbers numbers{plane, position.t, position.z};
  if (!inputs.empty()) {
    numbers.page = planes.planes().count == 1 ? inputs.front().page.value_or(0) : plane;
    for (const AxisRange& range : inputs.front().ranges) {
      (range.axis == 'T' ? numbers.t : numbers.z) += range.first;
    }
  }
  return numbers;
}

std::vector<PlaneNumbers> Job::files_of(const Output& output, const Planes& planes) const {
  const PlaneNumbering numbering(planes);
  std::vector<PlaneNumbers> files;
  for (std::int64_t plane = 0; plane < (output.is_split() ? planes.count : 1); ++plane) {
    const PlanePosition position = numbering.position_of(plane);
    if (output.in_one_file(numbering.series()[position.series]).index_of(position) == 0) {
      files.push_back(numbers_of(numbering, plane));
    }
  }
  return files;
}

std::vector<std::filesystem::path> Job::input_paths() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(inputs.size());
  for (const Input& input : inputs) {
    const std::span own = input.is_each ? std::span(input.files) : std::span(&input.path, 1);
    paths.insert(paths.end(), own.begin(), own.end());
  }
  return paths;
}

bool Job::depends_on_caller() const {
  return array_output() != nullptr ||
         std::ranges::any_of(inputs, [](const Input& each) { return !!each.callers_image; }) ||
         std::ranges::any_of(stages, [](const Stage& each) { return each.definition->is_callers; });
}

const std::vector<bool>* Job::wanted_tiles() const {
  const ArrayRegion* region = array_output();
  return region != nullptr && region->tiles && !region->tiles->wanted.empty()
             ? &region->tiles->wanted
             : nullptr;
}

bool Job::syncs() const {
  return std::ranges::any_of(outputs, [](const Output& output) { return output.format.sync; });
}

}  // namespace millrace::job
