#include "run/output_files.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "core/error.hpp"
#include "job/file_identity.hpp"
#include "plan/describe.hpp"

namespace millrace::run {
namespace {

bool are_alike(const ImageInfo& one, const ImageInfo& other) {
  const auto traits_of = [](const ImageInfo& info) {
    return std::tie(info.size, info.bands, info.type, info.colour, info.alpha, info.masked,
                    info.metadata.pixel_size);
  };
  return traits_of(one) == traits_of(other);
}

void add_plane(io::Stack& stack, const ImageInfo& info) {
  if (!stack.groups.empty() && are_alike(stack.groups.back().info, info)) {
    ++stack.groups.back().planes;
  } else {
    stack.groups.push_back({info});
  }
}

}  // namespace

OutputFiles::OutputFiles(const job::Job& job, InputFiles& inputs)
    : job_(job), inputs_(inputs), stacks_(job.outputs.size()), sinks_(job.outputs.size()) {
  if (inputs.planes().count > 1) {
    survey(inputs);
  }
  if (std::ranges::any_of(job.outputs, &job::Output::is_by_page)) {
    check_paths();
  }
}

void OutputFiles::survey(InputFiles& inputs) {
  for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
    const plan::Description description = describe_plane(job_, inputs.open(plane));
    for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
      const job::Output& output = job_.outputs[index];
      const ImageInfo& info = description.outputs[index];
      io::sink_layout(output.path, info, format_of(output, inputs.planes()));
      if (!output.is_by_page()) {
        add_plane(stacks_[index], info);
      }
    }
  }
  for (io::Stack& stack : stacks_) {
    if (stack.groups.size() == 1) {
      stack.axes = inputs.planes().axes;
    }
  }
}

/// The job's own check could not know the pages.
void OutputFiles::check_paths() const {
  job::FileIdentities identities;
  std::map<std::string, std::string> owners;
  for (const job::Input& input : job_.inputs) {
    owners[identities.file_of(input.path)] = "input " + input.path.string();
  }
  for (const std::filesystem::path& path : paths()) {
    const auto [owner, is_new] =
        owners.emplace(identities.file_of(path), "output " + path.string());
    if (!is_new) {
      fail(ErrorKind::job, "the output {} is the same file as the {}; choose another path",
           path.string(), owner->second);
    }
  }
}

std::vector<std::filesystem::path> OutputFiles::paths() const {
  std::vector<std::filesystem::path> all;
  for (std::int64_t plane = 0; plane < inputs_.planes().count; ++plane) {
    for (const job::Output& output : job_.outputs) {
      if (plane == 0 || output.is_by_page()) {
        all.push_back(output.path_of(inputs_.page_number(plane)));
      }
    }
  }
  return all;
}

std::vector<io::Sink*> OutputFiles::begin_plane(std::int64_t plane, const Preparation& prepared) {
  std::vector<io::Sink*> sinks;
  for (std::size_t index = 0; index < sinks_.size(); ++index) {
    const ImageInfo& info = prepared.outputs[index];
    const OutputFormat& format = prepared.formats[index];
    if (sinks_[index]) {
      sinks_[index]->next_plane(info);
    } else {
      sinks_[index] =
          io::create_sink(job_.outputs[index].path_of(inputs_.page_number(plane)),
                          format.is_stack ? stacks_[index] : io::Stack{{{info}}}, format);
    }
    sinks.push_back(sinks_[index].get());
  }
  return sinks;
}

void OutputFiles::end_plane(std::int64_t plane, int threads, const std::stop_token& stop) {
  std::vector<std::unique_ptr<io::Sink>> complete;
  for (std::size_t index = 0; index < sinks_.size(); ++index) {
    if (plane + 1 == inputs_.planes().count || job_.outputs[index].is_by_page()) {
      complete.push_back(std::move(sinks_[index]));
      complete.back()->finish(threads);
    }
  }
  // No output replaces an older file until all of them are complete.
  fail_if_cancelled(stop);
  for (const std::unique_ptr<io::Sink>& sink : complete) {
    sink->publish();
  }
}

}  // namespace millrace::run
