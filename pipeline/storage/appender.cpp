#include "storage/appender.hpp"

namespace millrace::storage {

void Appender::try_huge_pages(std::int64_t max_bytes) {
  huge_pages_ = HugePages::try_on(file_, max_bytes);
}

std::int64_t Appender::append(std::span<const std::byte> block) {
  const std::int64_t offset = take(std::ssize(block));
  write(offset, block);
  return offset;
}

void Appender::write(std::int64_t offset, std::span<const std::byte> block) const {
  if (huge_pages_) {
    HugePages::Write stretch(*huge_pages_, offset);
    stretch.add(block.data(), std::ssize(block));
    stretch.flush();
  } else {
    file_.write(offset, block);
  }
}

void Appender::finish() {
  huge_pages_.reset();
  file_.resize(end_);
}

}  // namespace millrace::storage
