#pragma once

#include <cstdint>
#include "core/blocks.hpp"
#include "core/read_options.hpp"
#include "formats/jpeg2000/description.hpp"
#include "storage/file.hpp"

// The choice of the blocks in which an image is read, and what one of them may cost.
namespace millrace::formats::jpeg2000 {

struct ReadLayout {
  BlockLayout blocks;
  /// The most bytes of code-blocks in one excerpt for which BlockLayout::worker_bytes has room.
  std::int64_t most_coded_bytes = 0;
  int threads = 1;  ///< ReadOptions::threads.
  int most_block_threads = 1;
  bool has_every_core = false;  ///< `threads` are all that the process can run at once.

  /// The threads with which OpenJPEG decodes a block.
  int threads_for(std::int64_t block) const;
};

/// Blocks are whole tiles where those are small enough, and otherwise windows. Refuses tiles with
/// more code-blocks than any machine could keep track of.
ReadLayout choose_layout(const storage::File& file, const Description& description,
                         const ReadOptions& options);

}  // namespace millrace::formats::jpeg2000
