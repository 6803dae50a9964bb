#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "batch/output_files.hpp"
#include "batch/parts_folder.hpp"
#include "formats/parts.hpp"

// The two halves of an image that is made in parts: writing a part, and merging the parts.

namespace millrace::batch {

/// How one measurement is cut into sections, whose counts are stored and add up.
struct Sectioning {
  int count = 0;  ///< 0 leaves the measurement to a later round.
  std::optional<int>
      only;  ///< The section of this run. Without it, the run counts all that are new.
};

/// The arguments are those of a plan::Measurement.
using SectionRule = std::function<Sectioning(int round, Size size, bool is_sequential)>;

/// Adds to a draft the counts and blocks of one shard that it still lacks.
class PartTarget final : public Target, exec::SectionCounts {
 public:
  /// `counted` has the files of earlier rounds of counts. `publish` is called with the full draft.
  /// `store_draft` is the OutputFormat::draft of any store.
  PartTarget(plan::BoundJob& bound, const plan::Scope& scope, std::shared_ptr<PartDraft> draft,
             std::string store_draft, PartFiles counted, SectionRule section_rule,
             std::function<void(PartDraft&)> publish);

  plan::Scope scope() const override { return scope_; }
  void begin_plane(const plan::Plan& plan, std::int64_t plane,
                   std::span<exec::OpenStore> stores) override;
  void end_plane(std::int64_t plane) override;
  exec::SectionCounts* section_counts(const plan::Plan& plan, std::int64_t plane) override;
  std::shared_ptr<exec::SavedSummaries> saved_summaries(const plan::Plan& plan, std::size_t ring,
                                                        std::int64_t plane) override;
  void publish() override;

 private:
  struct Section {
    Rect rect;
    bool is_own = false;
    std::optional<formats::Stored> counts;
  };

  /// Returns null if the output lacks the plane.
  std::shared_ptr<formats::PartWriter> begin_output(const plan::Plan& plan, std::size_t output,
                                                    std::int64_t plane);
  formats::Entry counts_series(std::size_t measurement) const;

  std::map<int, Rect> pending(std::size_t measurement) const override;
  void add(std::size_t measurement, int section, const exec::Counts& counts) override;
  std::optional<exec::Counts> total(std::size_t measurement,
                                    const graph::Counters& counters) const override;

  plan::BoundJob& bound_;
  plan::Scope scope_;
  std::shared_ptr<PartDraft> draft_;
  std::string store_draft_;
  OutputStacks stacks_;
  std::map<FileKey, std::shared_ptr<formats::PartWriter>> writers_;
  std::vector<FileKey> ended_;  ///< The files whose last plane has begun.
  PartFiles counted_;
  formats::PartSet known_;  ///< The entries of `counted_`, and those that the draft began with.
  SectionRule section_rule_;
  std::function<void(PartDraft&)> publish_;
  std::int64_t plane_ = 0;
  /// The counts that this run has added, by plane and measurement. A plane may be visited again.
  std::map<std::pair<std::int64_t, std::size_t>, std::map<int, formats::Stored>> added_;
  std::vector<std::map<int, Section>> sections_;  ///< The plane's sections, for each measurement.
};

/// Copies the blocks of parts to the output files, and leaves the Plan only the last levels.
class MergeTarget final : public Target {
 public:
  /// Merges the finished parts of all shards.
  MergeTarget(plan::BoundJob& bound, std::unique_ptr<OutputFiles> outputs, PartFiles parts);
  /// Merges the part that an earlier target of the same run writes.
  MergeTarget(plan::BoundJob& bound, std::unique_ptr<OutputFiles> outputs,
              std::shared_ptr<PartDraft> draft);

  plan::Scope scope() const override;
  void begin_plane(const plan::Plan& plan, std::int64_t plane,
                   std::span<exec::OpenStore> stores) override;
  void end_plane(std::int64_t plane) override { outputs_->end_plane(plane); }
  void publish() override;

 private:
  const job::Job& job_;
  PartFiles files_;
  std::shared_ptr<PartDraft> draft_;
  std::optional<formats::PartSet> parts_;  ///< Listed at the first plane, once a draft is full.
  std::unique_ptr<OutputFiles> outputs_;
};

}  // namespace millrace::batch
