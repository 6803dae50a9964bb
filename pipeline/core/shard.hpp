#pragma once

namespace millrace {

/// One of `count` shares of some work.
struct Shard {
  int index = 0;
  int count = 1;

  bool operator==(const Shard&) const = default;
};

}  // namespace millrace
