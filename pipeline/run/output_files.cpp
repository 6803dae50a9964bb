#include "run/output_files.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <tuple>

#include "core/error.hpp"
#include "formats/metadata/sidecars.hpp"
#include "job/batch.hpp"
#include "job/paths.hpp"
#include "plan/describe.hpp"
#include "run/corrections.hpp"
#include "storage/output_file.hpp"

namespace millrace::run {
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

/// `position` is the plane's within its series. Only a series of like planes keeps its axes.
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

std::string made_text(const job::Job& job, const std::string& role,
                      const std::string& corrections) {
  return job.provenance.empty() ? "" : job.provenance + ' ' + role + corrections;
}

OutputFiles::OutputFiles(const job::Job& job, InputFiles& inputs)
    : job_(job), inputs_(inputs), stacks_(job.outputs.size()), sinks_(job.outputs.size()) {
  if (inputs.planes().count > 1) {
    survey(inputs);
  }
  if (std::ranges::any_of(job.outputs, &job::Output::is_by_page)) {
    check_paths();
  }
  // A shard, or an earlier plane, must not do its work in vain.
  for (const std::filesystem::path& path : paths()) {
    storage::refuse_read_only(path, path.string());
  }
  if (!job.provenance.empty()) {
    corrections_ = corrections_of(job, inputs);
  }
}

void OutputFiles::survey(InputFiles& inputs) {
  const Planes& planes = inputs.planes();
  std::int64_t plane = 0;
  for (const PlaneSeries& series :
       planes.series.empty() ? std::vector<PlaneSeries>{{planes.count}} : planes.series) {
    for (std::int64_t position = 0; position < series.count; ++position, ++plane) {
      const plan::Description description = describe_plane(job_, inputs.open(plane));
      for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
        const job::Output& output = job_.outputs[index];
        const ImageInfo& info = description.outputs[index];
        formats::builtin_drivers()
            .writer_for(output.path)
            .layout(output.path, info, format_of(output, planes));
        if (!output.is_by_page()) {
          add_plane(stacks_[index], output, info, series, position);
        }
      }
    }
  }
}

/// The job's own check could not know the pages.
void OutputFiles::check_paths() const {
  job::FileIdentities identities;
  std::map<std::string, std::string> owners;
  for (const job::Input& input : job_.inputs) {
    owners[identities.file_id(input.path)] = "input " + input.path.string();
  }
  for (const std::filesystem::path& path : paths()) {
    const auto [owner, is_new] =
        owners.emplace(identities.file_id(path), "output " + path.string());
    if (!is_new) {
      fail(ErrorKind::job, "the output {} is the same file as the {}; choose another path",
           path.string(), owner->second);
    }
  }
}

std::vector<std::filesystem::path> output_paths(const job::Job& job, const InputFiles& inputs) {
  std::vector<std::filesystem::path> all;
  for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
    for (const job::Output& output : job.outputs) {
      if (plane == 0 || output.is_by_page()) {
        all.push_back(output.path_of(inputs.page_number(plane)));
      }
    }
  }
  return all;
}

std::vector<formats::DatasetWriter*> OutputFiles::begin_plane(std::int64_t plane,
                                                              const Preparation& prepared) {
  std::vector<formats::DatasetWriter*> sinks;
  for (std::size_t index = 0; index < sinks_.size(); ++index) {
    const ImageInfo& info = prepared.outputs[index];
    if (sinks_[index]) {
      sinks_[index]->next_plane(info);
    } else {
      const std::int64_t page = inputs_.page_number(plane);
      const job::Output& output = job_.outputs[index];
      OutputFormat format = prepared.formats[index];
      format.made = made_text(job_, job::role_of(job_.outputs, index, page), corrections_);
      const formats::Stack lone_plane{{{.info = info, .ome_planes = {ome_planes_of(info)}}}};
      sinks_[index] = formats::builtin_drivers()
                          .writer_for(output.path)
                          .create({output.path_of(page), output.sandbox},
                                  format.is_stack ? stacks_[index] : lone_plane, format);
    }
    sinks.push_back(sinks_[index].get());
  }
  return sinks;
}

void OutputFiles::end_plane(std::int64_t plane, const formats::Copying& copying) {
  std::vector<std::size_t> complete;
  for (std::size_t index = 0; index < sinks_.size(); ++index) {
    if (plane + 1 == inputs_.planes().count || job_.outputs[index].is_by_page()) {
      complete.push_back(index);
      sinks_[index]->finish(copying);
    }
  }
  // No output replaces an older file until all of them are complete.
  fail_if_cancelled(copying.stop);
  inputs_.check_unchanged();
  for (const std::size_t index : complete) {
    const job::Output& output = job_.outputs[index];
    sinks_[index]->publish();
    formats::remove_sidecars({output.path_of(inputs_.page_number(plane)), output.sandbox});
    sinks_[index].reset();
  }
}

}  // namespace millrace::run
