#include "run/input_files.hpp"

#include "core/error.hpp"
#include "run/budgets.hpp"

namespace millrace::run {

InputFiles::InputFiles(const job::Job& job, const Sharing& engine) : job_(job) {
  const job::Input* stacked = nullptr;
  for (const job::Input& input : job.inputs) {
    ReadOptions options = input.reading;
    options.spool_folder = spool_folder();
    options.host_budget_bytes = host_budget_bytes(job.resources, engine);
    const Planes& planes = files_.emplace_back(io::open_image(input.path, options))->planes();
    if (input.page && *input.page >= planes.count) {
      fail(ErrorKind::job, "{}: page is {}, but the last plane of {} is {}, counted from 0",
           input.place, *input.page, input.path.string(), planes.count - 1);
    }
    if (input.page || planes.count == 1) {
      continue;
    }
    if (stacked == nullptr) {
      stacked = &input;
      planes_ = planes;
    } else if (planes.count != planes_.count) {
      fail(ErrorKind::job, "{}: {} has {} planes, but {} has {}; give one of them a page",
           input.place, input.path.string(), planes.count, stacked->path.string(), planes_.count);
    }
  }
}

std::int64_t InputFiles::page_number(std::int64_t plane) const {
  return planes_.count == 1 && !job_.inputs.empty() ? job_.inputs.front().page.value_or(0) : plane;
}

std::filesystem::path InputFiles::spool_folder() const {
  if (job_.outputs.empty()) {
    return std::filesystem::temp_directory_path();
  }
  return std::filesystem::absolute(job_.outputs.front().path_of(page_number(0))).parent_path();
}

std::vector<std::int64_t> InputFiles::pages(std::int64_t plane) const {
  std::vector<std::int64_t> all(files_.size());
  for (std::size_t index = 0; index < files_.size(); ++index) {
    all[index] = job_.inputs[index].page.value_or(files_[index]->planes().count == 1 ? 0 : plane);
  }
  return all;
}

std::vector<std::unique_ptr<io::Source>> InputFiles::open(std::int64_t plane) {
  std::vector<std::unique_ptr<io::Source>> sources;
  sources.reserve(files_.size());
  for (const std::int64_t page : pages(plane)) {
    sources.push_back(files_[sources.size()]->open_plane(page));
  }
  return sources;
}

}  // namespace millrace::run
