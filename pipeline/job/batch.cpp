#include "job/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/zarr_store.hpp"
#include "job/collisions.hpp"
#include "job/file_search.hpp"
#include "job/item_search.hpp"
#include "job/paths.hpp"

namespace millrace::job {
namespace {

namespace fs = std::filesystem;

Job job_of(const JobTemplate& job_template, const Batch::Item& item) {
  Job job = job_template.job;
  for (std::size_t input = 0; input < job.inputs.size(); ++input) {
    job.inputs[input].path = item.input(input);
    job.inputs[input].sandbox =
        input == 0 ? item.sandbox : job_template.inputs[input].front().sandbox;
  }
  for (const auto& [input, files] : item.collections) {
    job.inputs[input].files.assign(files.begin(), files.end());
    // If any of the input's paths is confined, all its files are.
    for (const PathTemplate& path : job_template.inputs[input]) {
      job.inputs[input].sandbox = path.sandbox ? path.sandbox : job.inputs[input].sandbox;
    }
  }
  job.outputs = job_template.outputs_with(item.outputs);
  for (std::size_t output = 0; output < job.outputs.size(); ++output) {
    job.outputs[output].sandbox = job_template.outputs[output].path.sandbox;
  }
  return job;
}

}  // namespace

JobTemplate::OutputPaths JobTemplate::output_paths_for(const FoundFile& first_input) const {
  OutputPaths paths;
  paths.reserve(outputs.size());
  for (const OutputTemplate& output : outputs) {
    paths.push_back(fill_output_path(output.path, first_input));
  }
  return paths;
}

std::vector<Output> JobTemplate::outputs_with(const OutputPaths& paths) const {
  std::vector<Output> filled = job.outputs;
  for (std::size_t index = 0; index < filled.size(); ++index) {
    Output& output = filled[index];
    const std::vector<std::string>& pieces = paths[index];
    output.path = pieces.front();
    for (std::size_t piece = 1; piece < pieces.size(); piece += 2) {
      output.path += fmt::format("{{{}}}{}", pieces[piece], pieces[piece + 1]);
    }
    if (pieces.size() > 1) {
      output.path_pieces = pieces;
    }
    if (!outputs[index].has_layout && (is_ome_name(output.path) || has_zarr_name(output.path))) {
      output.format.layout = Layout::ome;
    }
  }
  return filled;
}

std::string role_of(const std::vector<Output>& outputs, std::size_t index,
                    const PlaneNumbers& numbers) {
  const Output& output = outputs[index];
  std::string plane = output.is_split() ? fmt::format("t{}z{}", numbers.t, numbers.z) : "all";
  if (output.has_placeholder("page")) {
    plane = std::to_string(numbers.page);
  }
  return fmt::format("{} {} {}{}", index, plane, output.format.layout == Layout::ome ? ".ome" : "",
                     lower_extension(output.path));
}

void for_each_written(const JobTemplate& job_template, const Batch::Item& item,
                      const VisitWritten& visit) {
  const std::vector<Output> outputs = job_template.outputs_with(item.outputs);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    for (const PlaneNumbers& numbers : job_template.job.files_of(
             outputs[index], item.planes.empty() ? Planes() : item.planes[index])) {
      const fs::path path = outputs[index].path_of(numbers);
      if (const PathTemplate& written = job_template.outputs[index].path; written.sandbox) {
        written.sandbox->check_output(path, written.place);
      }
      visit(path, outputs[index], role_of(outputs, index, numbers));
    }
  }
}

bool Batch::Item::has_split_output() const {
  return std::ranges::any_of(outputs, [](const auto& pieces) { return pieces.size() > 1; });
}

Batch::Batch(JobTemplate job_template, const FileQueries& queries)
    : template_(std::move(job_template)), items_(find_items(template_, queries)) {
  if (template_.job.array_output() != nullptr && items_.size() > 1) {
    refuse({template_.job.inputs.front().place},
           "an output array takes one image, but the input names {} files", items_.size());
  }
  if (template_.job.array_output() == nullptr) {
    for (Item& item : items_ | std::views::filter(&Item::has_split_output)) {
      item.planes = queries.output_planes(job_of(template_, item));
    }
    check_collisions(template_, items_, list_files());
  }
}

void Batch::keep_only(const std::vector<std::size_t>& indices) {
  std::vector<Item> all = std::exchange(items_, {});
  for (const std::size_t index : indices) {
    items_.push_back(std::move(all.at(index)));
  }
}

Job Batch::job(std::size_t index) const {
  return job_of(template_, items_.at(index));
}

std::vector<Batch::Written> Batch::files_written(std::size_t index) const {
  std::vector<Written> files;
  for_each_written(template_, items_.at(index),
                   [&](const fs::path& path, const Output& output, std::string role) {
                     files.push_back({path, std::move(role), output.format.has_world_file});
                   });
  return files;
}

std::vector<fs::path> Batch::list_files() const {
  std::vector<fs::path> files;
  for (std::size_t input = 0; input < template_.inputs.size(); ++input) {
    for (const PathTemplate& path : template_.inputs[input]) {
      if (fs::path file = list_file_path(path);
          !file.empty() && (input == 0 || template_.job.inputs[input].is_each)) {
        files.push_back(std::move(file));
      }
    }
  }
  return files;
}

}  // namespace millrace::job
