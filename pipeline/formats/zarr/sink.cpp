#include "formats/zarr/sink.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <utility>

#include "formats/zarr/store_writer.hpp"

// Shards and resumable runs write their chunks straight into a draft of the store. A part has only
// a FileDigest for each finished file, under the first of the planes that share that file.
namespace millrace::formats::zarr {
namespace {

FileDigest digest_in(const Stored& stored) {
  FileDigest digest;
  stored.read(std::as_writable_bytes(std::span(&digest, 1)));
  return digest;
}

class StoreSink final : public DatasetWriter {
 public:
  StoreSink(const storage::Location& output, const Stack& stack, OutputFormat format)
      : name_(output.name()), format_(std::move(format)), store_(output, stack, format_) {}

  std::unique_ptr<BlockWriter> writer(Layer layer) override {
    return store_.writer(layer.level, {.on_block = [this] { ++written_blocks_; }});
  }

  void copy_from(const PartSet& parts, const Address& address, int levels,
                 const Copying& copying) override {
    for (int level = 0; level < std::min(levels, store_.plan().levels); ++level) {
      for (int band = 0; band < store_.plan().info.bands && store_.begins_chunks(); ++band) {
        for (const Stored& file : parts.find_all(address.entry(Layer{level}, band),
                                                 store_.plan().layout(level).files().count())) {
          fail_if_cancelled(copying.stop);
          const std::string key = store_.key_of({level, band, file.entry.index});
          if (!store_.files().has_size(key, digest_in(file).bytes)) {
            fail(ErrorKind::file,
                 "{}: its file {} is not as a shard wrote it; run the shards again with --resume",
                 name_, key);
          }
        }
      }
      written_blocks_ += store_.plan().grid(level).count();
    }
  }

  void next_plane(const ImageInfo& /*info*/) override {
    check_complete();
    store_.next_plane();
  }

  void finish(const Copying& /*copying*/) override {
    check_complete();
    store_.write_documents();
    store_.folder().finish(format_.sync);
  }

  void publish(const std::stop_token& /*stop*/) override { store_.folder().publish(format_.made); }

 private:
  void check_complete() {
    for (int level = 0; level < store_.plan().levels; ++level) {
      written_blocks_ -= store_.plan().grid(level).count();
    }
    ensure(written_blocks_ == 0, "every block was written once");
  }

  std::string name_;
  OutputFormat format_;
  StoreWriter store_;
  std::atomic<std::int64_t> written_blocks_ = 0;
};

class StorePartWriter final : public PartWriter {
 public:
  StorePartWriter(PartFile& part, const storage::Location& output, const Stack& stack,
                  const OutputFormat& format)
      : part_(part), sync_(format.sync), store_(output, stack, format) {}

  void begin_plane(const Address& address, const ImageInfo& /*info*/) override {
    if (std::exchange(has_begun_, true)) {
      store_.next_plane();
    }
    if (store_.begins_chunks()) {
      address_ = address;
      finished_.clear();
    }
  }

  std::vector<std::int64_t> finished_blocks(const PartSet& parts, Layer layer) override {
    if (!finished_.contains(layer.level)) {
      finished_[layer.level] = find_finished(parts, layer.level);
    }
    return finished_[layer.level];
  }

  std::unique_ptr<BlockWriter> writer(Layer layer) override {
    const auto enter = [this](const FileId& file, const FileDigest& digest) {
      Entry entry = address_.entry(Layer{file.level}, file.band);
      entry.index = file.index;
      const PartFile::Bytes bytes = std::as_bytes(std::span(&digest, 1));
      part_.add(entry, {&bytes, 1});
    };
    return store_.writer(layer.level, {.on_file = enter});
  }

  void finish() override { store_.folder().finish(sync_); }

 private:
  std::vector<std::int64_t> find_finished(const PartSet& parts, int level) const {
    const int bands = store_.plan().info.bands;
    const BlockLayout layout = store_.plan().layout(level);
    std::map<std::int64_t, int> intact_bands;
    std::vector<std::int64_t> blocks;
    for (int band = 0; band < bands; ++band) {
      for (const Stored& file : parts.find(address_.entry(Layer{level}, band))) {
        const std::int64_t index = file.entry.index;
        if (store_.files().has_content(store_.key_of({level, band, index}), digest_in(file)) &&
            ++intact_bands[index] == bands) {
          std::ranges::copy(layout.grid.touching(layout.files().rect(index)),
                            std::back_inserter(blocks));
        }
      }
    }
    return blocks;
  }

  PartFile& part_;
  bool sync_;
  StoreWriter store_;
  bool has_begun_ = false;
  Address address_;
  std::map<int, std::vector<std::int64_t>> finished_;  ///< By level, for the present chunks.
};

}  // namespace

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const Stack& stack,
                                           const OutputFormat& format) {
  return std::make_unique<StoreSink>(output, stack, format);
}

std::unique_ptr<PartWriter> part_writer(PartFile& part, const storage::Location& output,
                                        const Stack& stack, const OutputFormat& format) {
  return std::make_unique<StorePartWriter>(part, output, stack, format);
}

}  // namespace millrace::formats::zarr
