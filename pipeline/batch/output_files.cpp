#include "batch/output_files.hpp"

#include <algorithm>
#include <map>

#include "batch/parts_folder.hpp"
#include "batch/records.hpp"
#include "core/error.hpp"
#include "formats/metadata/sidecars.hpp"
#include "job/batch.hpp"
#include "job/paths.hpp"
#include "storage/output_file.hpp"

namespace millrace::batch {
namespace {

void skip_unwanted_tiles(const job::Job& job, exec::OpenStore& output) {
  if (const std::vector<bool>* wanted = job.wanted_tiles()) {
    for (std::int64_t index = 0; index < std::ssize(*wanted); ++index) {
      if (!(*wanted)[index]) {
        output.mark_done(index);
      }
    }
  }
}

}  // namespace

OutputFiles::OutputFiles(plan::BoundJob& bound, exec::RunContext& context)
    : bound_(bound),
      job_(bound.job()),
      context_(context),
      stacks_(bound),
      writers_(job_.outputs.size()) {
  if (std::ranges::any_of(job_.outputs, &job::Output::is_split)) {
    check_split_paths();
  }
  for (const std::filesystem::path& path : bound.output_paths()) {
    storage::refuse_read_only(path, path.string());
  }
  if (!job_.provenance.empty()) {
    corrections_ = corrections_of(bound);
  }
}

/// The job's own check of its paths may have failed to find the planes.
void OutputFiles::check_split_paths() const {
  job::FileIdentities identities;
  std::map<std::string, std::string> owners;
  for (const job::Input& input : job_.inputs) {
    owners[identities.file_id(input.path)] = "input " + input.shown_path();
  }
  for (const std::filesystem::path& path : bound_.output_paths()) {
    const auto [owner, is_new] =
        owners.emplace(identities.file_id(path), "output " + path.string());
    if (!is_new) {
      fail(ErrorKind::job, "the output {} is the same file as the {}; choose another path",
           path.string(), owner->second);
    }
  }
}

OutputFiles::OpenFile OutputFiles::create_file(const plan::Plan& plan, const FileKey& key,
                                               const plan::FilePlane& place, std::int64_t plane) {
  const auto& [index, path] = key;
  const formats::Stack stack = stacks_.of(key, plane);
  OutputFormat format = plan.formats[index];
  format.draft = draft_;
  format.made = maker_text(job_, job::role_of(job_.outputs, index, place.numbers), corrections_);
  return {bound_.driver_of(index).create({path, job_.outputs[index].sandbox}, stack, format),
          stack.groups.front().info.metadata.georeferencing};
}

void OutputFiles::begin_plane(const plan::Plan& plan, std::int64_t plane,
                              std::span<exec::OpenStore> stores) {
  const trace::Scope scope(context_.recorder, {trace::Lane::start, "create outputs"});
  for (std::size_t index = 0; index < writers_.size(); ++index) {
    const std::optional<plan::FilePlane> place = bound_.file_plane(index, plane);
    if (!place) {
      continue;
    }
    const job::Output& output = job_.outputs[index];
    const FileKey key{index, output.path_of(place->numbers)};
    if (files_.contains(key)) {
      files_[key].writer->next_plane(plan.description->outputs[index]);
    } else {
      files_.emplace(key, create_file(plan, key, *place, plane));
    }
    files_[key].has_last_plane = output.is_split() && place->index + 1 == place->series.count;
    writers_[index] = files_[key].writer;
  }

  budgets_ = plan.budgets;
  writer_bytes_ = 1;
  for (exec::OpenStore& open : stores) {
    if (open.store.output) {
      open.sink = writers_[open.store.output->output];
      writer_bytes_ = std::max(writer_bytes_, open.store.layout.worker_bytes);
      skip_unwanted_tiles(job_, open);
    }
  }
}

void OutputFiles::end_plane(std::int64_t plane) {
  std::ranges::fill(writers_, nullptr);
  if (plane + 1 < bound_.planes().count) {
    publish_files(false);
  }
}

void OutputFiles::publish() {
  publish_last_plane();
  remove_kept_blocks(job_);
}

void OutputFiles::publish_files(bool is_last) {
  std::vector<FileKey> complete;
  for (const auto& [key, file] : files_) {
    if (is_last || file.has_last_plane) {
      complete.push_back(key);
    }
  }
  fail_if_cancelled(context_.observer.stop);
  if (complete.empty() && !is_last) {
    return;
  }
  const trace::Scope scope(context_.recorder, {trace::Lane::finish, "publish outputs"});
  const auto location_of = [&](const FileKey& key) {
    return storage::Location(key.second, job_.outputs[key.first].sandbox);
  };
  for (const FileKey& key : complete) {
    const job::Output& output = job_.outputs[key.first];
    OpenFile& file = files_[key];
    const auto finish = [&](const formats::Copying& copying) { file.writer->finish(copying); };
    if (output.format.layout == Layout::cog) {
      with_copying_threads(finish);  // A COG's tiles are now copied into their order.
    } else {
      const objects::Workspace workspace = context_.workspace(budgets_, bound_.spool_folder());
      finish({1, context_.observer.stop, &workspace});
    }
    if (!output.region) {
      file.world_files = write_any_world_file(key.first, location_of(key), file.ground);
    }
  }

  // No output replaces an older file until all of them are complete.
  fail_if_cancelled(context_.observer.stop);
  bound_.check_inputs_unchanged();
  // Uploads go first, since they are the likeliest to fail.
  std::ranges::stable_partition(complete,
                                [](const FileKey& key) { return is_url(key.second.native()); });
  for (const FileKey& key : complete) {
    files_[key].writer->publish(context_.observer.stop);
    if (!job_.outputs[key.first].region) {
      formats::remove_sidecars(location_of(key));
    }
    for (storage::OutputFile& file : files_[key].world_files) {
      file.publish();
    }
    files_.erase(key);
  }
}

std::list<storage::OutputFile> OutputFiles::write_any_world_file(
    std::size_t output, const storage::Location& location, const Georeferencing& ground) const {
  const OutputFormat& format = job_.outputs[output].format;
  const bool has_older = !bound_.driver_of(output).abilities().holds_georeferencing &&
                         storage::output_exists(formats::world_file_of(location.path()));
  if ((!format.has_world_file && !has_older) || !ground.transform) {
    return {};
  }
  return formats::write_world_file(
      location, format.has_world_file ? ground : Georeferencing{.transform = ground.transform},
      format.sync);
}

void OutputFiles::with_copying_threads(const std::function<void(const formats::Copying&)>& copy) {
  const plan::Limits& limits = budgets_.limits;
  const std::int64_t thread_bytes = std::min(writer_bytes_, limits.host_bytes);
  const std::int64_t threads =
      std::min<std::int64_t>(limits.host_bytes / thread_bytes, limits.threads);
  const memory::Grant grant(context_.governor, {.host = threads * thread_bytes}, budgets_.capacity,
                            context_.ledger, context_.observer.stop, budgets_.may_use_reserve);
  const memory::Lease lease = grant.lease(memory::Pool::host, threads * thread_bytes, "writers");
  copy({static_cast<int>(threads), context_.observer.stop});
}

}  // namespace millrace::batch
