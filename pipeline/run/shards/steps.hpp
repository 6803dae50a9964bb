#pragma once

#include "run/item_work.hpp"

// The steps of an item that is made in parts. A run that may be resumed is a lone shard that then
// merges its own part. docs/reference/shards.md has the rules.
namespace millrace::run {

/// How often `measure` must run on every shard, since some statistics depend on others.
int rounds_to_measure(const job::Job& job, InputFiles& inputs);

/// Counts the shard's share of the first round that is not complete.
void measure_share(ItemWork& work, InputFiles& inputs);

/// These throw ErrorKind::file, naming the files, for counts or parts that are lacking.
void write_part(ItemWork& work, InputFiles& inputs);
void merge_parts(ItemWork& work, InputFiles& inputs, OutputFiles& outputs);

/// Whether a whole item should keep its blocks, which costs a copy of its outputs.
bool is_worth_keeping(ItemWork& work, InputFiles& inputs);
void run_keeping_blocks(ItemWork& work, InputFiles& inputs, OutputFiles& outputs);
/// For when the outputs have been made.
void drop_kept_blocks(const job::Job& job);

}  // namespace millrace::run
