#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "core/geometry.hpp"
#include "core/units.hpp"
#include "objects/blob_spool.hpp"

namespace millrace::objects {

/// An array of plain records, which start as `Record{}`. The pages that do not fit in its memory
/// lie in a temporary file. It is for one thread at a time, even to read.
template <typename Record>
class PagedArray {
 public:
  /// The memory that an array needs beside its cache.
  static std::int64_t least_bytes(std::int64_t size) {
    const std::int64_t pages = divide_up(size, page_records);
    return pages * std::int64_t{sizeof(Page)} +
           std::min(size, least_frames * page_records) * std::int64_t{sizeof(Record)};
  }

  PagedArray(std::int64_t size, std::int64_t cache_bytes, std::filesystem::path folder)
      : size_(size),
        most_frames_(least_frames + cache_bytes / (page_records * sizeof(Record))),
        pages_(divide_up(size, page_records)),
        spool_(std::move(folder)) {}

  Record get(std::int64_t index) { return frame_of(index).records[index % page_records]; }

  void set(std::int64_t index, const Record& record) {
    Frame& frame = frame_of(index);
    frame.records[index % page_records] = record;
    frame.is_changed = true;
  }

 private:
  static constexpr std::int64_t page_records = 512;
  static constexpr std::int64_t least_frames = 16;

  struct Page {
    std::int32_t frame = -1;
    bool is_in_file = false;
  };

  struct Frame {
    std::vector<Record> records;
    std::int64_t page = 0;
    bool is_changed = false;
  };

  Frame& frame_of(std::int64_t index) {
    const std::int64_t page = index / page_records;
    if (pages_[page].frame < 0) {
      load(page);
    }
    return frames_[pages_[page].frame];
  }

  /// The page that was loaded longest ago gives up its frame.
  void load(std::int64_t page) {
    const std::size_t index = loads_++ % most_frames_;
    if (index == frames_.size()) {
      frames_.emplace_back();
    } else {
      evict(frames_[index]);
    }
    Frame& frame = frames_[index];
    frame.records.assign(std::min(page_records, size_ - page * page_records), Record{});
    frame.page = page;
    if (pages_[page].is_in_file) {
      file_.read(page * page_records, std::span(frame.records));
    }
    pages_[page].frame = static_cast<std::int32_t>(index);
  }

  void evict(Frame& frame) {
    if (std::exchange(frame.is_changed, false)) {
      if (file_.file == nullptr) {
        file_ = spool_.allocate(size_ * std::int64_t{sizeof(Record)});
      }
      file_.write(frame.page * page_records, std::span(frame.records));
      pages_[frame.page].is_in_file = true;
    }
    pages_[frame.page].frame = -1;
  }

  std::int64_t size_;
  std::size_t most_frames_;
  std::size_t loads_ = 0;
  std::vector<Page> pages_;
  std::vector<Frame> frames_;
  BlobSpool spool_;
  SpooledBlob file_;
};

}  // namespace millrace::objects
