#pragma once

#include <functional>

#include "run/item_work.hpp"
#include "run/shards/kept_counts.hpp"

// The two halves of an item that is made in parts, each over all of its planes.
namespace millrace::run {

using Slicer = std::function<KeptCounts::Slicing(const Measurement&)>;

/// Adds to `file` what it lacks of the job's portion: a shard's counts, or its blocks. `known` has
/// the counts so far, and what `file` held at first.
void fill_part(ItemWork& work, const job::Job& job, InputFiles& inputs, formats::PartFile& file,
               const formats::PartSet& known, const Slicer& slicer);

/// What `join_parts` plans.
job::Job as_merge(job::Job job, int shards);

/// Copies the parts of that many shards to the outputs, and makes the levels that they lack.
void join_parts(ItemWork& work, InputFiles& inputs, OutputFiles& outputs,
                const formats::PartSet& parts, int shards);

}  // namespace millrace::run
