#pragma once

#include <memory>
#include <vector>

#include "exec/destination.hpp"
#include "exec/run_context.hpp"

// Shards and resumable runs differ from an ordinary run only in their targets, which choose the
// passes to plan and the blocks to compute. docs/reference/shards.md has the rules.

namespace millrace::batch {

/// What one sweep over a job's planes writes: the output files, or a shard's part.
class Target : public exec::Destination {
 public:
  /// The passes that the target needs.
  virtual plan::Scope scope() const = 0;
  /// Makes the finished result visible, all at once. It is called after the last plane.
  virtual void publish() = 0;
};

/// Returns the targets of the job's portion, in the order in which they are written.
///
///   an ordinary run   the output files
///   measure           a file of counts, or none if the shard has counted every round
///   a shard           its part, or none if a resumed shard finds the part complete
///   merge             the output files, filled from every shard's part
///   a resumable run   a part that outlives a kill, and then the output files, filled from it
///
/// Throws ErrorKind::file, naming the files, if counts or parts are missing.
std::vector<std::unique_ptr<Target>> choose_targets(plan::BoundJob& bound,
                                                    exec::RunContext& context);

/// How often `measure` must run on every shard, since some statistics depend on others.
int rounds_to_measure(plan::BoundJob& bound);

}  // namespace millrace::batch
