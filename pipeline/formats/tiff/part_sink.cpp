#include "formats/tiff/part_sink.hpp"

#include <utility>

#include "formats/tiff/block_writers.hpp"

namespace millrace::formats::tiff {
namespace {

class PartSink final : public BlockSink {
 public:
  PartSink(PartFile& file, Address address, PlanePlan plan)
      : file_(file), address_(address), plan_(std::move(plan)) {}

  std::unique_ptr<BlockWriter> writer(Layer part) override {
    const auto store = [this, part](int channel, std::int64_t index, PartFile::Bytes stream) {
      Entry entry = address_.entry(part, channel);
      entry.index = index;
      file_.add(entry, {&stream, 1});
    };
    return encoding_writer(plan_, part, file_.file(), store);
  }

 private:
  PartFile& file_;
  Address address_;
  PlanePlan plan_;
};

}  // namespace

std::unique_ptr<BlockSink> part_sink(PartFile& file, Address address,
                                     const std::filesystem::path& path, const ImageInfo& info,
                                     const OutputFormat& format) {
  return std::make_unique<PartSink>(file, address, plan_plane(path.string(), info, format));
}

}  // namespace millrace::formats::tiff
