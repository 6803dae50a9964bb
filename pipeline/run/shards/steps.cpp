#include "run/shards/steps.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "run/shards/batch_share.hpp"
#include "run/shards/draft.hpp"
#include "run/shards/planes.hpp"
#include "storage/output_record.hpp"

namespace millrace::run {
namespace {

using Resume = job::Portion::Resume;

constexpr const char* part_stem = "part";
constexpr const char* resume_stem = "resume";

std::string counts_stem(int round) {
  return fmt::format("counts-{}", round + 1);
}

PartsFolder shared_folder(const job::Job& job, InputFiles& inputs) {
  return {job, inputs, storage::portable_digest("", job.input_paths())};
}

formats::PartSet set_of(const PartsFolder& folder, const std::deque<PartsFolder::Found>& found,
                        const formats::PartFile* own) {
  std::vector<const formats::PartFile*> files(own == nullptr ? 0 : 1, own);
  for (const PartsFolder::Found& each : found) {
    for (const formats::PartFile& file : each.files) {
      files.push_back(&file);
    }
  }
  return {folder.path(), files};
}

/// `measured` has the rounds that are complete. The shard counts its share of the next.
Slicer shard_slicer(const std::deque<PartsFolder::Found>& measured, Shard shard) {
  return [&measured, shard](const Measurement& measurement) -> KeptCounts::Slicing {
    if (measurement.round < std::ssize(measured)) {
      return {static_cast<int>(measured[measurement.round].files.size())};
    }
    return {measurement.round == std::ssize(measured) ? shard.count : 0, shard.index};
  };
}

/// A kill loses the slice under way. More would decode more blocks twice, at their edges.
KeptCounts::Slicing slices_to_resume(const Measurement& measurement) {
  constexpr std::int64_t most_slices = 16;
  constexpr std::int64_t least_slice_px = std::int64_t{1} << 20;
  return {
      static_cast<int>(std::clamp<std::int64_t>(measurement.size.area() / least_slice_px, 1,
                                                measurement.reads_from_the_top ? 1 : most_slices))};
}

/// A kernel's check holds only for a pass that one run has done whole.
bool may_keep_blocks(const job::Job& job, InputFiles& inputs) {
  return job.portion.resume == Resume::blocks &&
         !plan::has_checked_kernel(describe_plane(job, inputs.open(0)).graph);
}

job::Job as_lone_shard(job::Job job) {
  job.portion.step = job::Portion::Step::part;
  job.portion.shard = {};
  return job;
}

/// So that the last of the two is not refused after all the work of the first.
bool both_steps_fit(const job::Job& job, const Sharing& options, InputFiles& inputs) {
  try {
    for (const job::Job& step : {as_lone_shard(job), as_merge(job, 1)}) {
      prepare(step, inputs, 0, options, nullptr, nullptr);
    }
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::budget) {
      throw;
    }
    return false;
  }
}

void write_shards_file(ItemWork& work, InputFiles& inputs, const PartsFolder& folder,
                       const std::string& name, const std::deque<PartsFolder::Found>& measured) {
  const job::Job& job = work.job();
  work.item().outputs = {folder.path() / name};
  Draft draft(folder, name, may_keep_blocks(job, inputs), output_paths(job, inputs));
  fill_part(work, job, inputs, draft.file(), set_of(folder, measured, &draft.file()),
            shard_slicer(measured, job.portion.shard));
  inputs.check_unchanged();
  draft.publish(job.syncs());
}

}  // namespace

int rounds_to_measure(const job::Job& job, InputFiles& inputs) {
  int rounds = 0;
  for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
    const plan::Description description = describe_plane(job, inputs.open(plane));
    for (const int round : plan::measuring_rounds(description.graph, description.writes)) {
      rounds = std::max(rounds, round + 1);
    }
  }
  return rounds;
}

void measure_share(ItemWork& work, InputFiles& inputs) {
  const Shard shard = work.job().portion.shard;
  const PartsFolder folder = shared_folder(work.job(), inputs);
  const int rounds = rounds_to_measure(work.job(), inputs);
  std::deque<PartsFolder::Found> measured;
  work.item().outputs.clear();
  for (int round = 0; round < rounds; ++round) {
    const std::string name = PartsFolder::name_of(counts_stem(round), shard);
    if (!folder.has_sound(name) ||
        !measured.emplace_back(folder.find(counts_stem(round), shard.count)).lack.empty()) {
      measured.resize(round);
      write_shards_file(work, inputs, folder, name, measured);
      if (round + 1 < rounds) {
        work.warn(fmt::format(
            "this was round {} of {}, since some statistics depend on others; once every shard has "
            "ended it, run measure again on each",
            round + 1, rounds));
      }
      return;
    }
    work.item().outputs.push_back(folder.path() / name);
  }
  work.item().status = Report::Status::skipped;
}

void write_part(ItemWork& work, InputFiles& inputs) {
  const job::Portion& portion = work.job().portion;
  const PartsFolder folder = shared_folder(work.job(), inputs);
  const std::string name = PartsFolder::name_of(part_stem, portion.shard);
  if (portion.resume != Resume::nothing && folder.has_sound(name)) {
    work.item().outputs = {folder.path() / name};
    work.item().status = Report::Status::skipped;
    return;
  }
  const int rounds = rounds_to_measure(work.job(), inputs);
  std::deque<PartsFolder::Found> measured;
  for (int round = 0; round < rounds; ++round) {
    const auto& found = measured.emplace_back(folder.find(counts_stem(round), portion.shard.count));
    if (!found.lack.empty()) {
      fail(ErrorKind::file,
           "{}: the job needs statistics of the whole image, so first run 'millrace measure' with "
           "the same arguments on every shard{}; {}",
           folder.path().string(), rounds > 1 ? fmt::format(", {} times over", rounds) : "",
           found.lack);
    }
  }
  write_shards_file(work, inputs, folder, name, measured);
}

void merge_parts(ItemWork& work, InputFiles& inputs, OutputFiles& outputs) {
  const PartsFolder folder = shared_folder(work.job(), inputs);
  std::deque<PartsFolder::Found> found;
  const PartsFolder::Found& parts = found.emplace_back(folder.find(part_stem, 0));
  if (!parts.lack.empty()) {
    fail(ErrorKind::file, "{}: cannot merge without this job's part from every shard; {}",
         folder.path().string(), parts.lack);
  }
  join_parts(work, inputs, outputs, set_of(folder, found, nullptr),
             static_cast<int>(parts.files.size()));
  if (!work.job().portion.keeps_parts) {
    found.clear();  // A network file system keeps a file that is open, and so its folder.
    remove_shard_files(work.job());
  }
}

bool is_worth_keeping(ItemWork& work, InputFiles& inputs) {
  const job::Job& job = work.job();
  if (job.portion.resume != Resume::blocks || job.provenance.empty() ||
      !can_be_made_in_parts(job)) {
    return false;
  }
  const std::int64_t least_px = std::int64_t{1} << (work.loan().is_alone ? 20 : 26);
  const std::int64_t planes = job.outputs.front().is_by_page() ? 1 : inputs.planes().count;
  const auto is_large = [&](const ImageInfo& info) {
    return info.size.area() >= least_px / planes;
  };
  const plan::Description description = describe_plane(job, inputs.open(0));
  if (std::ranges::none_of(description.outputs, is_large) ||
      plan::has_checked_kernel(description.graph)) {
    return false;
  }
  const bool fits = both_steps_fit(job, work.loan().options, inputs);
  if (!fits) {
    work.warn("the memory caps leave no room to keep finished tiles for a later --resume");
  }
  return fits;
}

void run_keeping_blocks(ItemWork& work, InputFiles& inputs, OutputFiles& outputs) {
  const job::Job job = as_lone_shard(work.job());
  const PartsFolder folder(job, inputs, job.provenance);
  {
    Draft draft(folder, PartsFolder::name_of(resume_stem, {}), true, output_paths(job, inputs));
    fill_part(work, job, inputs, draft.file(), set_of(folder, {}, &draft.file()), slices_to_resume);
    join_parts(work, inputs, outputs, set_of(folder, {}, &draft.file()), 1);
  }
  drop_kept_blocks(job);
}

void drop_kept_blocks(const job::Job& job) {
  // A server keeps no blocks, and the folder of parts might be a link that leaves its root.
  if (!job.outputs.empty() && !job.outputs.front().sandbox) {
    remove_shard_files(job, resume_stem);
  }
}

}  // namespace millrace::run
