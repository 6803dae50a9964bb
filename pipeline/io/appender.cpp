#include "io/appender.hpp"

namespace millrace::io {

void Appender::try_huge_pages(std::int64_t most_bytes) {
  huge_pages_ = HugePages::try_on(file_, most_bytes);
}

std::int64_t Appender::append(std::span<const std::byte> block) {
  const std::int64_t offset = end_.fetch_add(std::ssize(block));
  if (huge_pages_) {
    HugePages::Write write(*huge_pages_, offset);
    write.add(block.data(), std::ssize(block));
    write.flush();
  } else {
    file_.write(offset, block);
  }
  return offset;
}

void Appender::finish() {
  huge_pages_.reset();
  file_.resize(end_);
}

}  // namespace millrace::io
