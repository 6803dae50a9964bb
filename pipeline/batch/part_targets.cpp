#include "batch/part_targets.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

namespace millrace::batch {
namespace {

/// Sections are cut along the usual tile's edges, so that few tiles are decoded for two of them.
constexpr Size section_cell{512, 512};

/// A section is stored as its rectangle, followed by its counts.
constexpr std::size_t rect_words = sizeof(Rect) / sizeof(std::uint64_t);

formats::PartSet entries_of(const job::Job& job, const PartFiles& finished, PartDraft* draft) {
  std::vector<const formats::PartFile*> files;
  if (draft != nullptr) {
    files.push_back(&draft->file());
  }
  for (const std::unique_ptr<formats::PartFile>& file : finished) {
    files.push_back(file.get());
  }
  return {parts_folder_of(job), files};
}

formats::Entry kept_level_series(std::int64_t plane, const plan::KeptLevel& kept) {
  return formats::Address{plane, kept.output}.entry(formats::Content::lossless_level, kept.level);
}

class SummariesInParts final : public exec::SavedSummaries {
 public:
  SummariesInParts(const formats::PartSet& known, formats::PartFile& draft,
                   const formats::Entry& series, std::optional<Rect> share)
      : known_(known), draft_(draft), series_(series), share_(share) {}

  std::optional<Rect> share() const override { return share_; }

  void load(const Take& take) const override {
    std::vector<std::byte> summary;
    for (const formats::Stored& stored : known_.find(series_)) {
      summary.resize(stored.entry.bytes);
      stored.read(summary);
      take(stored.entry.index, summary);
    }
  }

  void save(std::int64_t tile, std::span<const std::byte> summary) override {
    draft_.add(series_, tile, summary);
  }

 private:
  const formats::PartSet& known_;
  formats::PartFile& draft_;
  formats::Entry series_;
  std::optional<Rect> share_;
};

}  // namespace

PartTarget::PartTarget(plan::BoundJob& bound, const plan::Scope& scope,
                       std::shared_ptr<PartDraft> draft, std::string store_draft, PartFiles counted,
                       SectionRule section_rule, std::function<void(PartDraft&)> publish)
    : bound_(bound),
      scope_(scope),
      draft_(std::move(draft)),
      store_draft_(std::move(store_draft)),
      stacks_(bound),
      counted_(std::move(counted)),
      known_(entries_of(bound.job(), counted_, draft_.get())),
      section_rule_(std::move(section_rule)),
      publish_(std::move(publish)) {}

std::shared_ptr<formats::PartWriter> PartTarget::begin_output(const plan::Plan& plan,
                                                              std::size_t output,
                                                              std::int64_t plane) {
  const std::optional<plan::FilePlane> place = bound_.file_plane(output, plane);
  if (!place || scope_.passes == plan::Scope::Passes::measuring) {
    return nullptr;
  }
  const job::Output& keys = bound_.job().outputs[output];
  const FileKey key{output, keys.path_of(place->numbers)};
  std::shared_ptr<formats::PartWriter>& writer = writers_[key];
  if (!writer) {
    const formats::Driver& driver = bound_.driver_of(output);
    if (driver.traits().is_folder && draft_->has_rival()) {
      fail(ErrorKind::file, "{}: another process is writing the same chunks of it",
           key.second.string());
    }
    OutputFormat format = plan.formats[output];
    format.draft = store_draft_;
    writer = driver.create_part_writer(draft_->file(), key.second, stacks_.of(key, plane), format);
  }
  writer->begin_plane({plane, output}, plan.description->outputs[output]);
  if (keys.is_split() && place->index + 1 == place->series.count) {
    ended_.push_back(key);
  }
  return writer;
}

void PartTarget::begin_plane(const plan::Plan& plan, std::int64_t plane,
                             std::span<exec::OpenStore> stores) {
  std::vector<std::shared_ptr<formats::PartWriter>> writers;
  writers.reserve(plan.formats.size());
  for (std::size_t output = 0; output < plan.formats.size(); ++output) {
    writers.push_back(begin_output(plan, output, plane));
  }

  for (const auto& [id, region] : plan.shard_regions) {
    exec::OpenStore& open = stores[id];
    open.skip_outside(region);
    if (const std::optional<plan::KeptLevel>& kept = open.store.kept) {
      const formats::Entry series = kept_level_series(plane, *kept);
      open.sink = formats::lossless_sink(draft_->file(), series);
      for (const formats::Stored& block : known_.find(series)) {
        open.mark_done(block.entry.index);
      }
    } else if (const auto [output, layer] = open.store.output.value(); writers[output]) {
      open.sink = writers[output];
      for (const std::int64_t index : writers[output]->finished_blocks(known_, layer)) {
        open.mark_done(index);
      }
    }
  }
}

void PartTarget::end_plane(std::int64_t /*plane*/) {
  for (const FileKey& key : std::exchange(ended_, {})) {
    writers_.extract(key).mapped()->finish();
  }
}

void PartTarget::publish() {
  for (const auto& [key, writer] : std::exchange(writers_, {})) {
    writer->finish();
  }
  publish_(*draft_);
}

exec::SectionCounts* PartTarget::section_counts(const plan::Plan& plan, std::int64_t plane) {
  plane_ = plane;
  sections_.clear();
  for (const plan::Measurement& measurement : plan.measurements) {
    const formats::Entry series = counts_series(sections_.size());
    std::map<int, Section>& sections = sections_.emplace_back();
    const Sectioning sectioning =
        section_rule_(measurement.round, measurement.pass.size(), measurement.is_sequential);
    for (int index = 0; index < sectioning.count; ++index) {
      const Rect rect = plan::region_of({measurement.pass.size(), section_cell},
                                        {index, sectioning.count}, measurement.cuts);
      if (!rect.empty()) {
        sections[index] = {rect, sectioning.only.value_or(index) == index};
      }
    }
    for (const formats::Stored& counts : known_.find(series)) {
      if (const auto section = sections.find(static_cast<int>(counts.entry.index));
          section != sections.end()) {
        section->second.counts = counts;
      }
    }
    for (const auto& [index, counts] : added_[{plane, sections_.size() - 1}]) {
      sections.at(index).counts = counts;
    }
  }
  return this;
}

std::shared_ptr<exec::SavedSummaries> PartTarget::saved_summaries(const plan::Plan& plan,
                                                                  std::size_t ring,
                                                                  std::int64_t plane) {
  const plan::Ring& planned = plan.rings[ring];
  const Grid& tiles = planned.store.layout.grid;
  const Sectioning sectioning = section_rule_(planned.round, tiles.image, false);
  std::optional<Rect> share;
  if (sectioning.count > 0 && sectioning.only) {
    share = plan::region_of(tiles, {*sectioning.only, sectioning.count}, plan::Cuts::across);
  }
  return std::make_shared<SummariesInParts>(
      known_, draft_->file(), formats::Address{plane, ring}.entry(formats::Content::tile_summary),
      share);
}

formats::Entry PartTarget::counts_series(std::size_t measurement) const {
  return formats::Address{plane_, measurement}.entry(formats::Content::counts);
}

std::map<int, Rect> PartTarget::pending(std::size_t measurement) const {
  std::map<int, Rect> rects;
  for (const auto& [index, section] : sections_.at(measurement)) {
    if (section.is_own && !section.counts) {
      rects[index] = section.rect;
    }
  }
  return rects;
}

void PartTarget::add(std::size_t measurement, int section, const exec::Counts& counts) {
  Section& counted = sections_.at(measurement).at(section);
  formats::Entry entry = counts_series(measurement);
  entry.index = section;
  const std::array<formats::PartFile::Bytes, 2> pieces{std::as_bytes(std::span(&counted.rect, 1)),
                                                       std::as_bytes(std::span(counts))};
  counted.counts =
      added_[{plane_, measurement}][section] = {draft_->file().add(entry, pieces), &draft_->file()};
}

std::optional<exec::Counts> PartTarget::total(std::size_t measurement,
                                              const graph::Counters& counters) const {
  const std::map<int, Section>& sections = sections_.at(measurement);
  if (sections.empty() ||
      std::ranges::any_of(sections, [](const auto& each) { return !each.second.counts; })) {
    return std::nullopt;
  }
  exec::Counts sum(counters.count());
  std::vector<std::uint64_t> words(rect_words + sum.size());
  for (const auto& [index, section] : sections) {
    const formats::Stored& stored = section.counts.value();
    stored.read(std::as_writable_bytes(std::span(words)));
    if (std::memcmp(words.data(), &section.rect, sizeof(Rect)) != 0) {
      stored.file->file().fail("it counts another region than its own; measure it again");
    }
    counters.join(sum, std::span(words).subspan(rect_words));
  }
  return sum;
}

MergeTarget::MergeTarget(plan::BoundJob& bound, std::unique_ptr<OutputFiles> outputs,
                         PartFiles parts)
    : job_(bound.job()), files_(std::move(parts)), outputs_(std::move(outputs)) {}

MergeTarget::MergeTarget(plan::BoundJob& bound, std::unique_ptr<OutputFiles> outputs,
                         std::shared_ptr<PartDraft> draft)
    : job_(bound.job()), draft_(std::move(draft)), outputs_(std::move(outputs)) {}

plan::Scope MergeTarget::scope() const {
  return {plan::Scope::Passes::from_levels, {0, draft_ ? 1 : static_cast<int>(files_.size())}};
}

void MergeTarget::begin_plane(const plan::Plan& plan, std::int64_t plane,
                              std::span<exec::OpenStore> stores) {
  if (!parts_) {
    parts_ = entries_of(job_, files_, draft_.get());
  }
  const formats::PartSet& parts = *parts_;
  outputs_->begin_plane(plan, plane, stores);

  // The parts hold the levels above the kept one as the outputs store them.
  std::vector<int> copied_levels(job_.outputs.size(), std::numeric_limits<int>::max());
  for (exec::OpenStore& open : stores) {
    if (const plan::Store& store = open.store;
        store.kept && outputs_->writer(store.kept->output) != nullptr) {
      open.source =
          formats::lossless_source(parts, kept_level_series(plane, *store.kept),
                                   {open.grid().image, store.bands, store.type}, open.grid().block);
      copied_levels[store.kept->output] = store.kept->level;
    }
  }
  outputs_->with_copying_threads([&](const formats::Copying& copying) {
    for (std::size_t output = 0; output < job_.outputs.size(); ++output) {
      if (formats::DatasetWriter* writer = outputs_->writer(output)) {
        writer->copy_from(parts, {plane, output}, copied_levels[output], copying);
      }
    }
  });
}

void MergeTarget::publish() {
  outputs_->publish_last_plane();
  // A network file system keeps a removed file, and so its folder, for as long as it is open.
  const bool was_resumable = std::exchange(draft_, nullptr) != nullptr;
  files_.clear();
  if (was_resumable) {
    remove_kept_blocks(job_);
  } else if (!job_.portion.keeps_parts) {
    remove_shard_files(job_);
  }
}

}  // namespace millrace::batch
