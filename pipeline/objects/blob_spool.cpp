#include "objects/blob_spool.hpp"

#include <algorithm>

#include "core/units.hpp"

namespace millrace::objects {
namespace {

constexpr std::int64_t link_bytes = sizeof(SpooledBlob);

SpooledBlob without_link(const SpooledBlob& linked) {
  return {linked.file, linked.offset + link_bytes, linked.bytes - link_bytes};
}

}  // namespace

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

SpooledBlob BlobStack::push(std::int64_t bytes) {
  const SpooledBlob linked = spool_.allocate(link_bytes + bytes);
  const std::scoped_lock lock(mutex_);
  linked.write(0, std::span(&top_, 1));
  top_ = linked;
  ++size_;
  return without_link(linked);
}

std::vector<SpooledBlob> BlobStack::pop(std::int64_t count) {
  const std::scoped_lock lock(mutex_);
  std::vector<SpooledBlob> blobs;
  for (; size_ > 0 && std::ssize(blobs) < count; --size_) {
    const SpooledBlob linked = top_;
    linked.read(0, std::span(&top_, 1));
    blobs.push_back(without_link(linked));
  }
  return blobs;
}

}  // namespace millrace::objects
