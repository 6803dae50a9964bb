#include "objects/blob_spool.hpp"

#include <algorithm>

#include "core/units.hpp"

namespace millrace::objects {

SpooledBlob BlobSpool::allocate(std::int64_t bytes) {
  // Linux lets one thread at a time write to a file, so a large spool takes turns among several.
  constexpr std::size_t most_files = 8;
  constexpr std::int64_t bytes_before_next_file = mib;
  const std::scoped_lock lock(mutex_);
  if (files_.empty() ||
      (files_.size() < most_files && sizes_bytes_.back() >= bytes_before_next_file)) {
    files_.emplace_back(storage::made_if_missing(folder_),
                        "a temporary file in " + folder_.string());
    sizes_bytes_.push_back(0);
  }
  const auto shortest = std::ranges::min_element(sizes_bytes_);
  const SpooledBlob blob{&files_[shortest - sizes_bytes_.begin()].file(), *shortest, bytes};
  *shortest += bytes;
  return blob;
}

}  // namespace millrace::objects
