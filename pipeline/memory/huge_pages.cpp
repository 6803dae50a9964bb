#include "memory/huge_pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace millrace::memory {

void prefer_huge_pages(std::span<std::byte> bytes) {
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start = bytes.data();
  std::size_t room = bytes.size();
  if (std::align(page_bytes, page_bytes, start, room) != nullptr) {
    madvise(start, room / page_bytes * page_bytes, MADV_HUGEPAGE);
  }
}

}  // namespace millrace::memory
