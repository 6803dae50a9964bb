#include "job/job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "core/url.hpp"

namespace millrace::job {

std::string Input::shown_path() const {
  return millrace::shown_path(path.native());
}

std::filesystem::path Output::path_of(std::int64_t page) const {
  if (!is_by_page()) {
    return path;
  }
  return fmt::to_string(fmt::join(path_pieces, std::to_string(page)));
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
