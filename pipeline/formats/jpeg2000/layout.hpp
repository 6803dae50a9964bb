#pragma once

#include <cstdint>
#include "core/blocks.hpp"
#include "core/read_options.hpp"
#include "formats/jpeg2000/description.hpp"
#include "storage/file.hpp"

// The choice of the blocks in which an image is read, and of the threads that decode one.
namespace millrace::formats::jpeg2000 {

struct ReadLayout {
  BlockLayout blocks;
  /// The most bytes of code-blocks in one excerpt for which BlockLayout::worker_bytes has room.
  std::int64_t most_coded_bytes = 0;
  /// The threads with which OpenJPEG decodes one block.
  int block_threads = 1;
  /// The same for the blocks from `first_tail_block` on, which end a run over the whole image.
  int tail_threads = 1;
  std::int64_t first_tail_block = 0;

  int threads_for(std::int64_t block) const {
    return block < first_tail_block ? block_threads : tail_threads;
  }
};

/// Blocks are whole tiles where those are small enough, and otherwise windows.
ReadLayout choose_layout(const storage::File& file, const Description& description,
                         const ReadOptions& options);

}  // namespace millrace::formats::jpeg2000
