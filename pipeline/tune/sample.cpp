#include "tune/sample.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <string>
#include <system_error>

#include "core/error.hpp"
#include "graph/context.hpp"

namespace millrace::tune {
namespace {

/// Samples lie on this grid, so that their chunks meet the tiles of a file as the whole job's do.
constexpr std::int64_t sample_step_px = 1024;

std::filesystem::path make_hidden_folder(const std::filesystem::path& beside) {
  std::filesystem::path parent = std::filesystem::absolute(beside).parent_path();
  for (std::error_code ignored; !std::filesystem::exists(parent, ignored);) {
    parent = parent.parent_path();
  }
  std::string name = parent / ".millrace-tune-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail(ErrorKind::file, "{}: cannot make a folder for the samples: {}", parent.string(),
         std::generic_category().message(errno));
  }
  return name;
}

}  // namespace

Sample::Sample(const job::Job& job, const plan::Plan& plan)
    : plan_(plan),
      whole_(std::ranges::max(plan.description->outputs, {},
                              [](const ImageInfo& info) { return info.size.area(); })
                 .size),
      wanted_(whole_),
      job_(job),
      folder_(make_hidden_folder(job.outputs.front().path)) {
  crop_.name = "sample";
  crop_.build = [this](graph::Context& context) {
    graph::Image result = context.input();
    const Rect part = part_of(result.info.size);
    result.node = context.add_crop(result.node, part);
    result.info.size = part.size();
    return result;
  };
  for (job::Output& output : job_.outputs) {
    job_.stages.push_back({.definition = &crop_, .from = output.from, .place = output.place});
    output.from = job_.inputs.size() + job_.stages.size() - 1;
    output.path =
        folder_.path() / fmt::format("{}{}", output.from, output.path.extension().string());
    output.path_pieces.clear();
    output.format.sync = false;
  }
  for (job::Input& input : job_.inputs) {
    input.page = input.page.value_or(0);
  }
}

void Sample::resize(double pixels, Size chunk) {
  // A file of rows is read and written at its full width, whatever part of it is wanted.
  const bool has_rows = std::ranges::any_of(plan_.stores, [](const plan::Store& store) {
    return !store.is_spool && store.layout.grid.columns() == 1;
  });
  const auto side_px = [](double wanted, std::int64_t most) {
    return std::min(round_up(std::llround(std::max(wanted, 1.0)), sample_step_px), most);
  };
  pixels = std::min(pixels, static_cast<double>(whole_.area()));
  const double least_width =
      std::max(pixels / static_cast<double>(whole_.height), static_cast<double>(chunk.width));
  wanted_.width =
      has_rows ? whole_.width : side_px(std::max(std::sqrt(pixels), least_width), whole_.width);
  wanted_.height = side_px(
      std::max(pixels / static_cast<double>(wanted_.width), static_cast<double>(chunk.height)),
      whole_.height);
}

Rect Sample::part_of(Size image) const {
  const Size size{divide_up(image.width * wanted_.width, whole_.width),
                  divide_up(image.height * wanted_.height, whole_.height)};
  // The middle is the likeliest to be typical, but some files can only be read from the top.
  const bool from_the_top = std::ranges::any_of(plan_.stores, [](const plan::Store& store) {
    return store.input && store.layout.sequential;
  });
  const auto middle = [](std::int64_t spare) {
    return spare / 2 / sample_step_px * sample_step_px;
  };
  return {middle(image.width - size.width), from_the_top ? 0 : middle(image.height - size.height),
          size.width, size.height};
}

}  // namespace millrace::tune
