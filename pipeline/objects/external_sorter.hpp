#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"
#include "objects/blob_spool.hpp"

namespace millrace::objects {

/// The memory that an ExternalSorter holds while it merges, and that each of its cursors holds.
constexpr std::int64_t sorter_bytes = 2 * mib;

/// Sorts any number of plain records by their key(), in temporary files.
template <typename Record>
class ExternalSorter {
 public:
  /// Walks through the records in order. It must not outlive its sorter.
  class Cursor {
   public:
    explicit Cursor(std::span<const SpooledBlob> batches) {
      for (const SpooledBlob& blob : batches) {
        readers_.push_back(std::make_unique<Reader>(Reader{blob}));
        readers_.back()->refill();
      }
      std::ranges::make_heap(readers_, comes_later);
    }

    bool at_end() const { return readers_.empty(); }
    const Record& operator*() const { return readers_.front()->record(); }
    const Record* operator->() const { return &**this; }

    void advance() {
      Reader& reader = *readers_.front();
      const bool has_more = ++reader.position < reader.buffer.size() || reader.refill();
      // A batch usually has several records in a row, for which the heap stays as it is.
      const auto children = std::span(readers_).first(std::min<std::size_t>(readers_.size(), 3));
      if (has_more && std::ranges::is_heap(children, comes_later)) {
        return;
      }
      std::ranges::pop_heap(readers_, comes_later);
      if (has_more) {
        std::ranges::push_heap(readers_, comes_later);
      } else {
        readers_.pop_back();
      }
    }

   private:
    struct Reader {
      SpooledBlob blob;
      std::vector<Record> buffer;
      std::size_t position = 0;
      std::int64_t read_count = 0;

      const Record& record() const { return buffer[position]; }

      /// Returns false at the end of the blob, and then keeps the last record current.
      bool refill() {
        const std::int64_t left = blob.bytes / record_bytes - read_count;
        if (left == 0) {
          --position;
          return false;
        }
        buffer.resize(std::min(left, buffer_records));
        blob.read(read_count, std::span(buffer));
        read_count += std::ssize(buffer);
        position = 0;
        return true;
      }
    };

    static constexpr auto comes_later = [](const auto& one, const auto& other) {
      return other->record().key() < one->record().key();
    };

    std::vector<std::unique_ptr<Reader>> readers_;  ///< A heap.
  };

  explicit ExternalSorter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Stores a batch of records, and empties it. Thread-safe.
  void add(std::vector<Record>& batch) {
    if (batch.empty()) {
      return;
    }
    std::ranges::sort(batch, {}, [](const Record& record) { return record.key(); });
    batches_->push(std::ssize(batch) * record_bytes).write(0, std::span(batch));
    batch.clear();
  }

  /// Appends a record to a batch, which is stored once it has half of `batch_bytes`.
  void add_to(std::vector<Record>& batch, const Record& record) {
    batch.push_back(record);
    if (std::ssize(batch) >= batch_bytes / 2 / record_bytes) {
      add(batch);
    }
  }
  /// The most memory that a vector holds if only add_to() fills it.
  static constexpr std::int64_t batch_bytes = mib;

  /// Call this after the last add(). It may be called again.
  Cursor sorted(const std::stop_token& stop) {
    while (batches_->size() > most_merged) {
      const std::unique_ptr<BlobStack> shorter =
          std::exchange(batches_, std::make_unique<BlobStack>(folder_));
      while (shorter->size() > 0) {
        merge(shorter->pop(most_merged), stop);
      }
    }
    if (batches_->size() > 0) {
      last_batches_ = batches_->pop(most_merged);
    }
    return Cursor(last_batches_);
  }

 private:
  static constexpr std::int64_t record_bytes = sizeof(Record);
  static constexpr std::int64_t most_merged = 127;
  static constexpr std::int64_t buffer_records = sorter_bytes / (most_merged + 1) / record_bytes;

  void merge(std::span<const SpooledBlob> batches, const std::stop_token& stop) {
    std::int64_t bytes = 0;
    std::ranges::for_each(batches, [&](const SpooledBlob& batch) { bytes += batch.bytes; });
    const SpooledBlob merged = batches_->push(bytes);
    std::vector<Record> buffer;
    Cursor cursor(batches);
    for (std::int64_t written = 0; !cursor.at_end(); written += std::ssize(buffer)) {
      fail_if_cancelled(stop);
      for (buffer.clear(); !cursor.at_end() && std::ssize(buffer) < buffer_records;
           cursor.advance()) {
        buffer.push_back(*cursor);
      }
      merged.write(written, std::span(buffer));
    }
  }

  std::filesystem::path folder_;
  /// Each batch is sorted, and none is empty.
  std::unique_ptr<BlobStack> batches_ = std::make_unique<BlobStack>(folder_);
  std::vector<SpooledBlob> last_batches_;  ///< The batches that cursors merge.
};

}  // namespace millrace::objects
