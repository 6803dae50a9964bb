#include "storage/mapped_write.hpp"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include "core/geometry.hpp"

namespace millrace::storage {

bool is_on_tmpfs(const std::filesystem::path& path) {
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

namespace {

/// MADV_COLLAPSE, from Linux 6.1. It is newer than Debian 12's C library.
constexpr int advise_collapse = 25;
/// Looking for a huge page in fragmented memory is slow, so the search ends after this many
/// failures.
constexpr int max_failures_in_a_row = 16;
constexpr int max_pages_ahead = 8;

/// Whether the file system and the process's limit allow a file of `bytes`. Huge pages are taken
/// early and whole, and that must not fail a file that would have fitted in small ones.
bool has_room(const File& file, std::int64_t bytes) {
  struct statvfs system{};
  rlimit limit{};
  const auto wanted = static_cast<std::uint64_t>(bytes);
  return fstatvfs(file.descriptor(), &system) == 0 && system.f_bavail * system.f_frsize >= wanted &&
         getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= wanted;
}

}  // namespace

HugePages::HugePages(const File& file, std::int64_t size_bytes)
    : file_(file),
      size_bytes_(size_bytes),
      addresses_(mmap(nullptr, size_bytes + page_bytes, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
      is_taken_(divide_up(size_bytes, page_bytes)) {}

std::unique_ptr<HugePages> HugePages::try_on(const File& file, std::int64_t max_bytes) {
  // Where small pages are larger, so are huge ones, and the advice would succeed in doing nothing.
  if (sysconf(_SC_PAGESIZE) != 4 * kib || !has_room(file, max_bytes)) {
    return nullptr;
  }
  std::unique_ptr<HugePages> pages(new HugePages(file, max_bytes));
  return pages->map() && pages->make_huge(0) ? std::move(pages) : nullptr;
}

bool HugePages::map() {
  if (addresses_ == MAP_FAILED) {
    return false;
  }
  void* start = addresses_;
  std::size_t room = size_bytes_ + page_bytes;
  start_ = static_cast<std::byte*>(std::align(page_bytes, size_bytes_, start, room));
  return mmap(start_, size_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
              file_.descriptor(), 0) != MAP_FAILED;
}

HugePages::~HugePages() {
  if (addresses_ != MAP_FAILED) {
    munmap(addresses_, size_bytes_ + page_bytes);
  }
}

bool HugePages::make_huge(std::int64_t page) const {
  if ((page + 1) * page_bytes > size_bytes_) {
    return false;
  }
  // The kernel collapses no range that is only a hole, or that passes the end of the file.
  constexpr std::byte zero{0};
  file_.write((page + 1) * page_bytes - 1, {&zero, 1});
  return madvise(start_ + page * page_bytes, page_bytes, advise_collapse) == 0;
}

void HugePages::take(std::int64_t page) {
  // Neighbouring blocks share a page. A thread that would wait for the page to be zeroed takes
  // later pages meanwhile.
  std::unique_lock lock(mutex_of(page), std::defer_lock);
  for (int ahead = 1; ahead <= max_pages_ahead && !lock.try_lock(); ++ahead) {
    take_ahead(page + ahead);
  }
  if (!lock.owns_lock()) {
    lock.lock();
  }
  if (is_taken_[page] != 0) {
    return;
  }
  if (failures_in_a_row_ < max_failures_in_a_row && make_huge(page)) {
    failures_in_a_row_ = 0;
  } else {
    ++failures_in_a_row_;
    file_.reserve(page * page_bytes, std::min(page_bytes, size_bytes_ - page * page_bytes));
  }
  is_taken_[page] = 1;
}

void HugePages::take_ahead(std::int64_t page) {
  const std::unique_lock lock(mutex_of(page), std::try_to_lock);
  if (!lock.owns_lock() || page >= std::ssize(is_taken_) || is_taken_[page] != 0 ||
      failures_in_a_row_ > 0) {
    return;
  }
  try {
    is_taken_[page] = make_huge(page) ? 1 : 0;
    release(page);
  } catch (const Error&) {
    ++failures_in_a_row_;  // No write has failed, since the file may end before this page.
  }
}

void HugePages::release(std::int64_t page) const {
  const std::int64_t start = page * page_bytes;
  madvise(start_ + start, std::min(page_bytes, size_bytes_ - start), MADV_DONTNEED);
}

void HugePages::Write::add(const std::byte* data, std::int64_t bytes) {
  ensure(offset_ + bytes <= pages_.size_bytes_, "a write lies inside its file");
  while (bytes > 0) {
    if (const std::int64_t page = offset_ / page_bytes; page != page_) {
      flush();
      pages_.take(page);
      page_ = page;
    }
    const std::int64_t count = std::min(bytes, page_bytes - offset_ % page_bytes);
    std::memcpy(pages_.start_ + offset_, data, count);
    data += count;
    bytes -= count;
    offset_ += count;
  }
}

void HugePages::Write::flush() {
  if (page_ >= 0) {
    pages_.release(std::exchange(page_, -1));
  }
}

}  // namespace millrace::storage
