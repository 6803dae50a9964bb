#include "batch/targets.hpp"

#include <algorithm>
#include <utility>

#include "batch/items.hpp"
#include "batch/job_run.hpp"
#include "batch/part_targets.hpp"
#include "batch/records.hpp"
#include "core/zarr_store.hpp"
#include "objects/volume.hpp"
#include "storage/output_record.hpp"

namespace millrace::batch {
namespace {

using Passes = plan::Scope::Passes;
using Resume = job::Portion::Resume;
using Targets = std::vector<std::unique_ptr<Target>>;

std::string counts_stem(int round) {
  return fmt::format("counts-{}", round + 1);
}

/// Shards may run on different machines, so they know their inputs by a portable digest.
PartsFolder shards_folder(plan::BoundJob& bound) {
  // Under the first rules no other file changed a pixel, and the parts' digest leaves them out.
  const job::Job& job = bound.job();
  return {bound, storage::portable_digest("", corrections_of(bound).empty()
                                                  ? job.input_paths()
                                                  : files_read(job, bound.drivers()))};
}

/// The files of the rounds of counting that every shard has finished.
struct CountedRounds {
  int needed = 0;  ///< How many rounds the job has.
  PartFiles files;
  std::vector<int> shards;  ///< How many shards counted each round.

  void add(PartFiles round) {
    shards.push_back(static_cast<int>(round.size()));
    std::ranges::move(round, std::back_inserter(files));
  }
};

/// A user's kernel is checked only by a pass that one run does whole, so such a job keeps no
/// blocks.
bool may_keep_blocks(plan::BoundJob& bound) {
  return bound.job().portion.resume == Resume::blocks &&
         !plan::has_checked_kernel(bound.description(0)->graph);
}

/// The target of a shard that writes the file `name`: its share of the next round, or its part.
std::unique_ptr<Target> shard_target(plan::BoundJob& bound, exec::RunContext& context,
                                     const PartsFolder& folder, const std::string& name,
                                     Passes passes, CountedRounds counted) {
  context.item().outputs = {folder.path() / name};
  const Shard shard = bound.job().portion.shard;
  const auto section_rule = [shards = counted.shards, shard](int round, Size, bool) {
    if (round < std::ssize(shards)) {
      return Sectioning{shards[round]};
    }
    return Sectioning{round == std::ssize(shards) ? shard.count : 0, shard.index};
  };
  const auto publish = [&bound, &context, rounds = counted.needed,
                        round = std::ssize(counted.shards) + 1](PartDraft& draft) {
    bound.check_inputs_unchanged();
    draft.publish(bound.job().syncs());
    if (round < rounds) {
      context.warn(fmt::format(
          "this was round {} of {}, since some measurements depend on others; once every shard has "
          "ended it, run measure again on each",
          round, rounds));
    }
  };
  return std::make_unique<PartTarget>(
      bound, plan::Scope{passes, shard},
      std::make_shared<PartDraft>(folder, name, may_keep_blocks(bound), bound.output_paths()),
      folder.store_draft(part_stem, shard.count), std::move(counted.files), section_rule, publish);
}

/// Counts the shard's share of the first round that is not complete. Returns null if all are.
std::unique_ptr<Target> counts_target(plan::BoundJob& bound, exec::RunContext& context) {
  const Shard shard = bound.job().portion.shard;
  const PartsFolder folder = shards_folder(bound);
  const int rounds = rounds_to_measure(bound);
  CountedRounds counted{rounds};
  context.item().outputs.clear();
  for (int round = 0; round < rounds; ++round) {
    const std::string name = PartsFolder::name_of(counts_stem(round), shard);
    PartsFolder::Found found;
    if (folder.has_intact(name)) {
      found = folder.find(counts_stem(round), shard.count);
    }
    if (found.files.empty()) {
      return shard_target(bound, context, folder, name, Passes::measuring, std::move(counted));
    }
    counted.add(std::move(found.files));
    context.item().outputs.push_back(folder.path() / name);
  }
  return nullptr;
}

/// Writes the shard's part. Returns null if a resumed shard has done so before.
std::unique_ptr<Target> part_target(plan::BoundJob& bound, exec::RunContext& context) {
  const job::Portion& portion = bound.job().portion;
  const PartsFolder folder = shards_folder(bound);
  const std::string name = PartsFolder::name_of(part_stem, portion.shard);
  if (portion.resume != Resume::nothing && folder.has_intact(name)) {
    const auto is_store = [](const job::Output& output) { return has_zarr_name(output.path); };
    if (std::ranges::none_of(bound.job().outputs, is_store)) {
      context.item().outputs = {folder.path() / name};
      return nullptr;
    }
    // The part only lists a store's files, so those must be checked too.
    folder.reopen(name);
  }
  const int rounds = rounds_to_measure(bound);
  CountedRounds counted{rounds};
  for (int round = 0; round < rounds; ++round) {
    PartsFolder::Found found = folder.find(counts_stem(round), portion.shard.count);
    if (found.files.empty()) {
      fail(ErrorKind::file,
           "{}: the job needs statistics or objects of the whole image, so first run 'millrace "
           "measure' with "
           "the same arguments on every shard{}; {}",
           folder.path().string(), rounds > 1 ? fmt::format(", {} times over", rounds) : "",
           found.problems);
    }
    counted.add(std::move(found.files));
  }
  return shard_target(bound, context, folder, name, Passes::from_inputs, std::move(counted));
}

std::unique_ptr<Target> merge_target(plan::BoundJob& bound, std::unique_ptr<OutputFiles> outputs) {
  const PartsFolder folder = shards_folder(bound);
  PartsFolder::Found parts = folder.find(part_stem, 0);
  if (parts.files.empty()) {
    fail(ErrorKind::file, "{}: cannot merge without this job's part from every shard; {}",
         folder.path().string(), parts.problems);
  }
  outputs->use_draft(folder.store_draft(part_stem, static_cast<int>(parts.files.size())));
  return std::make_unique<MergeTarget>(bound, std::move(outputs), std::move(parts.files));
}

/// Plans both halves of a resumable run, so that the merge is not refused after all the work.
bool part_and_merge_fit(plan::BoundJob& bound) {
  try {
    for (const Passes passes : {Passes::from_inputs, Passes::from_levels}) {
      plan_for_this_machine(bound, bound.plane_ranges().front(), {passes});
    }
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::budget) {
      throw;
    }
    return false;
  }
}

/// Whether a run should keep its finished blocks in a part, which costs a copy of its outputs.
bool is_worth_keeping_blocks(plan::BoundJob& bound, exec::RunContext& context) {
  const job::Job& job = bound.job();
  if (job.provenance.empty() || !may_keep_blocks(bound) ||
      !can_be_made_in_parts(job, bound.drivers())) {
    return false;
  }
  // In a batch the finished files are kept in any case, so only a very large image is worth a part.
  constexpr std::int64_t least_px_alone = std::int64_t{1} << 20;
  constexpr std::int64_t least_px_in_batch = std::int64_t{1} << 26;
  const std::int64_t least_px = job.portion.is_only_item ? least_px_alone : least_px_in_batch;
  const job::Output& first = job.outputs.front();
  const std::int64_t planes =
      first.is_split() ? bound.file_plane(0, 0).value().series.count : bound.planes().count;
  const auto is_large = [&](const ImageInfo& info) {
    return info.size.area() >= least_px / planes;
  };
  if (std::ranges::none_of(bound.description(0)->outputs, is_large)) {
    return false;
  }
  const bool fits = part_and_merge_fit(bound);
  if (!fits) {
    context.warn("the memory caps leave no room to keep finished tiles for a later --resume");
  }
  return fits;
}

/// A kill loses the section in flight. More sections would decode more blocks twice, at their
/// edges.
Sectioning sections_to_resume(int /*round*/, Size size, bool is_sequential) {
  constexpr std::int64_t most_sections = 16;
  constexpr std::int64_t least_section_px = std::int64_t{1} << 20;
  return {static_cast<int>(std::clamp<std::int64_t>(size.area() / least_section_px, 1,
                                                    is_sequential ? 1 : most_sections))};
}

/// A resumable run writes its blocks to a part that survives a kill, and then copies them to the
/// outputs. The part is never published.
Targets resumable_targets(plan::BoundJob& bound, std::unique_ptr<OutputFiles> outputs) {
  const PartsFolder folder(bound, bound.job().provenance);
  auto draft = std::make_shared<PartDraft>(folder, PartsFolder::name_of(resume_stem, {}), true,
                                           bound.output_paths());
  const std::string store_draft = folder.store_draft(resume_stem, 1);
  outputs->use_draft(store_draft);
  Targets targets;
  targets.push_back(std::make_unique<PartTarget>(bound, plan::Scope{Passes::from_inputs}, draft,
                                                 store_draft, PartFiles(), sections_to_resume,
                                                 [](PartDraft&) {}));
  targets.push_back(std::make_unique<MergeTarget>(bound, std::move(outputs), std::move(draft)));
  return targets;
}

}  // namespace

Targets choose_targets(plan::BoundJob& bound, exec::RunContext& context) {
  using enum job::Portion::Phase;
  // The outputs are checked in every phase, so that no shard does its work in vain.
  auto outputs = std::make_unique<OutputFiles>(bound, context);
  context.item().outputs = bound.output_paths();

  const job::Portion::Phase phase = bound.job().portion.phase;
  std::unique_ptr<Target> target;
  if (phase == measure) {
    target = counts_target(bound, context);
  } else if (phase == part) {
    target = part_target(bound, context);
  } else if (phase == merge) {
    target = merge_target(bound, std::move(outputs));
  } else if (is_worth_keeping_blocks(bound, context)) {
    return resumable_targets(bound, std::move(outputs));
  } else {
    target = std::move(outputs);
  }

  Targets targets;
  if (target) {
    targets.push_back(std::move(target));
  } else {
    context.item().status = Report::Status::skipped;
  }
  return targets;
}

int rounds_to_measure(plan::BoundJob& bound) {
  int rounds = 0;
  for (const plan::PlaneRange& planes : bound.plane_ranges()) {
    const std::shared_ptr<const plan::Description> description = bound.description(planes.first);
    for (const auto& [reduction, round] :
         plan::measuring_rounds(description->graph, description->writes)) {
      if (const graph::PlaneWindow* volume = description->graph[reduction].plane_window();
          volume != nullptr && !volume->ring->function->traits().can_be_sharded) {
        fail(ErrorKind::job,
             "{}: this stage cannot be divided among shards; run the job whole, with --resume if "
             "it may be interrupted",
             volume->ring->place);
      }
      rounds = std::max(rounds, round + 1);
    }
  }
  return rounds;
}

}  // namespace millrace::batch
