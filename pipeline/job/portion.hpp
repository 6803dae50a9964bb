#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/blocks.hpp"

namespace millrace::job {

/// How much of an item's work one run does.
struct Portion {
  enum class Phase {
    whole,
    measure,  ///< Count a shard's share of the statistics.
    part,     ///< Compute a shard's share of the outputs.
    merge,    ///< Join the parts of all shards.
    check,    ///< In place of a merge, check an item that one shard has made whole.
  };

  enum class Resume {
    nothing,
    items,   ///< Skip the items that are up to date.
    blocks,  ///< Also keep finished blocks, and use those that an earlier run has kept.
  };

  Phase phase = Phase::whole;
  Shard shard;
  Resume resume = Resume::nothing;
  bool keeps_parts = false;  ///< A merge leaves the shards' files in place.
  bool is_only_item = true;  ///< The run has no other item.
  std::string recipe;        ///< The batch's recipe, by which a part is known to be this job's.
};

constexpr int most_shards = 10'000;

/// Parses "I/N". Throws ErrorKind::job.
Shard read_shard(const std::string& text);

/// The name of a file that a shard has left: "NAME.parts/STEM-I-of-COUNT".
struct ShardFile {
  std::string stem;
  int count = 0;
};

/// Returns nothing if the path is not such a name.
std::optional<ShardFile> as_shard_file(const std::filesystem::path& path);

}  // namespace millrace::job
