#pragma once

namespace millrace {

/// The input keys that say how a file is read.
struct ReadOptions {
  int level = 0;  ///< Of a pyramid; 0 is the full size.
  bool orient = true;
  bool expand_palette = true;
};

}  // namespace millrace
