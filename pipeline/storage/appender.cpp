#include "storage/appender.hpp"

#include <algorithm>

namespace millrace::storage {

void Appender::try_huge_pages(std::int64_t max_bytes) {
  huge_pages_ = HugePages::try_on(file_, max_bytes);
  mapped_bytes_ = huge_pages_ ? max_bytes : 0;
}

std::int64_t Appender::append(std::span<const std::byte> block) {
  const std::int64_t offset = take(std::ssize(block));
  write(offset, block);
  return offset;
}

void Appender::write(std::int64_t offset, std::span<const std::byte> block) const {
  const std::int64_t mapped =
      std::clamp<std::int64_t>(mapped_bytes_ - offset, 0, std::ssize(block));
  if (mapped > 0) {
    HugePages::Write stretch(*huge_pages_, offset);
    stretch.add(block.data(), mapped);
    stretch.flush();
  }
  if (mapped < std::ssize(block)) {
    file_.write(offset + mapped, block.subspan(mapped));
  }
}

void Appender::finish() {
  huge_pages_.reset();
  mapped_bytes_ = 0;
  file_.resize(end_);
}

}  // namespace millrace::storage
