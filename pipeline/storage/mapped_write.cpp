#include "storage/mapped_write.hpp"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace millrace::storage {

bool is_in_memory(const std::filesystem::path& path) {
  std::filesystem::path nearest = "." / path;
  struct statfs system{};
  while (statfs(nearest.c_str(), &system) != 0 && nearest.has_relative_path()) {
    nearest = nearest.parent_path();
  }
  return system.f_type == TMPFS_MAGIC;
}

void MappedWrite::add(const std::byte* data, std::int64_t bytes) {
  while (bytes > 0) {
    if (window_ == nullptr || offset_ >= window_offset_ + window_bytes) {
      move_window();
    }
    const std::int64_t start = offset_ - window_offset_;
    const std::int64_t count = std::min(bytes, window_bytes - start);
    std::memcpy(window_ + start, data, count);
    data += count;
    bytes -= count;
    offset_ += count;
  }
}

void MappedWrite::flush() {
  if (window_ != nullptr) {
    munmap(window_, window_bytes);
    window_ = nullptr;
  }
}

void MappedWrite::move_window() {
  flush();
  window_offset_ = offset_ - offset_ % sysconf(_SC_PAGESIZE);
  void* window =
      mmap(nullptr, window_bytes, PROT_WRITE, MAP_SHARED, file_.descriptor(), window_offset_);
  if (window == MAP_FAILED) {
    file_.fail_to("write");
  }
  window_ = static_cast<std::byte*>(window);
}

}  // namespace millrace::storage
