#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/blocks.hpp"

namespace millrace::job {

/// How much of an item's work one run does.
struct Portion {
  enum class Step {
    whole,
    measure,  ///< A shard's share of the statistics.
    part,     ///< A shard's share of the outputs.
    merge,    ///< What is left once every shard has its part.
    check,    ///< In place of that for an item that some shard has made whole.
  };

  enum class Resume {
    nothing,
    items,   ///< It skips those that are up to date.
    blocks,  ///< It also keeps its finished blocks, and takes up those that were kept.
  };

  Step step = Step::whole;
  Shard shard;
  Resume resume = Resume::nothing;
  bool keeps_parts = false;  ///< After a merge.
  std::string recipe;        ///< Of the batch, by which a part is known to be this job's.

  /// At the outputs' full size.
  bool makes_pixels() const { return step == Step::whole || step == Step::part; }
};

constexpr int most_shards = 10'000;

/// From "I/N". Throws ErrorKind::job.
Shard read_shard(const std::string& text);

/// What the name of a file says that a shard has left: "NAME.parts/STEM-I-of-COUNT".
struct ShardFile {
  std::string stem;
  int count = 0;
};

/// Empty for any other file.
std::optional<ShardFile> as_shard_file(const std::filesystem::path& path);

}  // namespace millrace::job
