#include "batch/records.hpp"

#include <algorithm>
#include <ranges>

#include "formats/metadata/sidecars.hpp"
#include "plan/layers.hpp"
#include "storage/output_record.hpp"
#include "storage/remote_files.hpp"

namespace millrace::batch {
namespace {

Revision revision_of_output(const plan::BoundJob& bound, std::size_t output, const ImageInfo& info,
                            std::optional<int> shards) {
  const std::filesystem::path& path = bound.job().outputs[output].path;
  const OutputFormat format = bound.format_of(output);
  const formats::Driver& driver = bound.driver_of(output);
  int last_level = driver.layers(path, info, format).back().level;
  if (shards) {
    last_level =
        plan::level_in_parts(driver.layout(path, info, format).files(), last_level, *shards);
  }
  return std::max(driver.revision(info, format),
                  plan::revision_of_levels(info, format, last_level));
}

}  // namespace

std::string corrections_of(plan::BoundJob& bound, std::optional<int> shards) {
  Revision revision = bound.pairing_revision();
  std::string choices;
  for (const plan::PlaneRange& planes : bound.plane_ranges()) {
    const std::shared_ptr<const plan::Description> description = bound.description(planes.first);
    revision = std::max(revision, description->revision);
    choices += description->choices;
    for (const graph::Node& node : description->graph) {
      const auto spanned = node.routine() == nullptr
                               ? std::nullopt
                               : bound.planes_spanned(bound.position_of(planes.first),
                                                      node.routine()->counters.over, node.axes);
      if (spanned && spanned->size() > 1) {
        revision = std::max(revision, Revision::second);
      }
    }
    for (std::size_t index = 0; index < description->outputs.size(); ++index) {
      revision =
          std::max(revision, revision_of_output(bound, index, description->outputs[index], shards));
    }
    if (revision == Revision::latest) {
      break;
    }
  }
  if (revision == Revision::first) {
    return "";
  }
  // A record has little room, and a long chain may make many choices.
  return fmt::format(" revision {}{}", static_cast<int>(revision),
                     choices.empty() ? "" : ' ' + storage::portable_digest(choices).substr(0, 16));
}

std::vector<std::filesystem::path> files_read(const job::Job& job,
                                              const formats::DriverTable& drivers) {
  std::vector<std::filesystem::path> paths = job.input_paths();
  for (const job::Input& input : job.inputs) {
    if (input.callers_image) {
      continue;
    }
    const std::vector<std::filesystem::path> files =
        input.is_each ? input.files : std::vector{input.path};
    std::vector<std::vector<std::filesystem::path>> others(files.size());
    try {
      storage::for_each_in_flight(files, [&](std::size_t index) {
        others[index] =
            drivers.other_files({files[index], input.sandbox, input.remote_files}, input.reading);
      });
    } catch (const Error&) {
      continue;  // The run reports an input that cannot be opened.
    }
    std::ranges::move(others | std::views::join, std::back_inserter(paths));
  }
  return paths;
}

void refuse_replacing(const std::vector<std::filesystem::path>& files,
                      const std::vector<job::Batch::Written>& outputs,
                      const formats::DriverTable& drivers) {
  const auto refuse_if_read = [&](const std::filesystem::path& path) {
    std::error_code absent;
    const auto is_same = [&](const auto& file) {
      // Replacing a store removes all that lies in it.
      return equivalent(file, path, absent) ||
             (is_directory(path, absent) &&
              lies_in(weakly_canonical(file, absent), canonical(path, absent)));
    };
    const auto is_same_url = [&](const auto& file) {
      return virtual_path_of(file.native()) == virtual_path_of(path.native());
    };
    if (is_url(path.native()) ? std::ranges::any_of(files, is_same_url)
                              : exists(path, absent) && std::ranges::any_of(files, is_same)) {
      fail(ErrorKind::job,
           "{}: an input reads this file, so it cannot be an output; choose another path",
           path.string());
    }
  };
  for (const job::Batch::Written& output : outputs) {
    refuse_if_read(output.path);
    const formats::Driver* driver = drivers.find_writer(output.path);
    if (output.has_world_file || (driver != nullptr && !driver->abilities().holds_georeferencing)) {
      refuse_if_read(formats::world_file_of(output.path));
    }
  }
}

std::string maker_text(const job::Job& job, const std::string& role,
                       const std::string& corrections) {
  return job.provenance.empty() ? "" : job.provenance + ' ' + role + corrections;
}

bool RecordCheck::is_current(const job::Batch::Written& file) {
  const std::optional<std::string> maker = storage::recorded_maker(file.path);
  if (!maker || job_.provenance.empty() || !maker->starts_with(job_.provenance)) {
    return false;
  }
  if (file.has_world_file && !storage::output_exists(formats::world_file_of(file.path))) {
    return false;
  }
  if (!corrections_) {
    plan::BoundJob bound(job_, {}, drivers_);
    corrections_ = corrections_of(bound);
  }
  return maker == maker_text(job_, file.role, *corrections_);
}

bool has_current_outputs(const job::Batch& batch, std::filesystem::file_time_type since) {
  for (std::size_t index = 0; index < batch.size(); ++index) {
    job::Job job = batch.job(index);
    storage::RemoteFiles remote_files;
    job.provenance = storage::provenance_of(
                         batch.recipe(), files_read(job, formats::builtin_drivers()), remote_files)
                         .value_or("");
    RecordCheck records(job, formats::builtin_drivers());
    for (const job::Batch::Written& file : batch.files_written(index)) {
      std::error_code missing;
      if (storage::recorded_maker(file.path) ? !records.is_current(file)
                                             : last_write_time(file.path, missing) < since) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace millrace::batch
