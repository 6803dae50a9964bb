#include "formats/tiff/tiff_sink.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "formats/parts.hpp"
#include "formats/tiff/block_writers.hpp"
#include "formats/tiff/part_sink.hpp"
#include "formats/tiff/plane_directories.hpp"
#include "formats/tiff/segment_moves.hpp"
#include "storage/mapped_write.hpp"

namespace millrace::formats::tiff {
namespace {

/// The blocks of a file that is one uncompressed directory have fixed places.
bool has_raw_blocks(const PlanePlan& plan, const OutputFormat& format) {
  return plan.pixels.compression == Compression::none && plan.parts().size() == 1 &&
         plan.channels == 1 && !format.is_stack && format.layout != Layout::cog &&
         !format.is_in_parts;
}

RawBlocks::Method raw_method(const std::filesystem::path& path, const OutputFormat& format) {
  using enum RawBlocks::Method;
  if (!storage::is_on_tmpfs(path)) {
    return system_calls;
  }
  return format.is_frugal ? mapping : huge_pages;
}

/// Any other file grows a whole huge page at a time, which is only worth it for a large one.
bool appends_in_huge_pages(const std::filesystem::path& path, const PlanePlan& plan,
                           const OutputFormat& format) {
  return !format.is_stack && plan.grid({}).count() * plan.pixels.segment_bytes() >= 32 * mib &&
         raw_method(path, format) == RawBlocks::Method::huge_pages;
}

/// A plane's directories come before its pixels. They are written last, into room left for them.
class TiffSink final : public DatasetWriter {
 public:
  TiffSink(const storage::Location& output, const Stack& stack, const OutputFormat& format)
      : name_(output.name()),
        format_(format),
        plan_(plan_plane(name_, stack.groups.front().info, format)),
        rasters_(rasters_of(plan_)),
        // GDAL takes every reduced page of a file for a level of the first plane.
        placing_{.nests_levels = format.layout == Layout::ome || format.is_stack,
                 .descriptions = stack_descriptions(name_, stack, format)},
        output_(output.create(format.sync)),
        appender_(output_.file(), 0) {
    placing_.big = needs_big_tiff(name_, stack, format);
    placing_.offset = std::ssize(tiff_header(placing_.big, 0)) + std::ssize(preamble());
    appender_.take(placing_.offset + std::ssize(directories()));
    if (has_raw_blocks(plan_, format)) {
      lay_out_raw_blocks();
      return;
    }
    if (format.layout == Layout::cog) {
      spool_.emplace(output_.folder(), name_);
    }
    if (appends_in_huge_pages(output_.folder(), plan_, format)) {
      (spool_ ? spool_->appender : appender_).try_huge_pages(appender_.end() + plan_.worst_bytes());
    }
  }

  std::unique_ptr<BlockWriter> writer(Layer part) override {
    Destination destination{plan_, part, {}, output_.file(), [this](std::int64_t bytes) {
                              output_.note_written(spool_ ? 0 : bytes);
                            }};
    for (Raster& raster : rasters_) {
      if (raster.part == part) {
        destination.rasters.push_back(&raster);
      }
    }
    return raw_blocks_ ? raw_writer(std::move(destination), *raw_blocks_)
                       : appending_writer(destination, spool_ ? spool_->appender : appender_);
  }

  void copy_from(const PartSet& parts, const Address& address, int levels,
                 const Copying& copying) override {
    for (Raster& raster : rasters_) {
      if (raster.part.level < levels) {
        raster.in_parts =
            parts.find_all(address.entry(raster.part, raster.channel), std::ssize(raster.lengths));
        std::ranges::transform(raster.in_parts, raster.lengths.begin(),
                               [](const Stored& each) { return each.entry.bytes; });
      }
    }
    if (!spool_) {
      move_segments(plan_, place_segments(plan_, rasters_, appender_), nullptr, appender_,
                    copying.threads, copying.stop);
    }
  }

  void next_plane(const ImageInfo& info) override {
    ensure(format_.is_stack, "a sink was told of its planes");
    check_complete();
    appender_.take(appender_.end() % 2);
    placing_.next_offset = appender_.end();
    write_directories();

    plan_ = plan_plane(name_, info, format_);
    rasters_ = rasters_of(plan_);
    placing_.offset = std::exchange(placing_.next_offset, 0);
    placing_.descriptions.clear();
    appender_.take(std::ssize(directories()));
  }

  void finish(const Copying& copying) override {
    check_complete();
    if (spool_) {
      empty_spool(copying);
    }
    if (!raw_blocks_) {
      appender_.finish();
    }
    write_directories();
    output_.finish();
  }

  void publish() override { output_.publish(format_.made); }

 private:
  struct TileSpool {
    TileSpool(const std::filesystem::path& folder, const std::string& name) : file(folder, name) {
      file.drop_name();
    }

    storage::TemporaryFile file;
    storage::Appender appender{file.file(), 0};
  };

  std::string preamble() const {
    return format_.layout == Layout::cog ? cog_preamble(plan_.has_mask) : "";
  }

  std::string directories() const { return plane_directories(plan_, rasters_, placing_); }

  void lay_out_raw_blocks() {
    // Tiles that start on a page share none with their neighbours.
    constexpr std::int64_t page_bytes = 4096;
    const Grid grid = plan_.grid({});
    raw_blocks_.emplace(output_.file(), round_up(appender_.end(), page_bytes), grid,
                        plan_.info.pixel_bytes(), raw_method(output_.folder(), format_));
    const std::int64_t last = grid.count() - 1;
    raw_blocks_->make_room(raw_blocks_->offset(last) +
                           plan_.pixels.stored_rows(grid.rect(last)) * plan_.pixels.rows().bytes());
  }

  void check_complete() const {
    for (const Raster& raster : rasters_) {
      ensure(std::ranges::count(raster.lengths, 0) == 0, "every block was written");
    }
  }

  void empty_spool(const Copying& copying) {
    spool_->appender.finish();
    const std::vector<SegmentMove> moves = place_segments(plan_, rasters_, appender_);
    if (appends_in_huge_pages(output_.folder(), plan_, format_)) {
      appender_.try_huge_pages(appender_.end());
    }
    move_segments(plan_, moves, &spool_->file.file(), appender_, copying.threads, copying.stop);
    spool_.reset();
  }

  void write_directories() {
    const auto write = [&](std::int64_t offset, std::string_view bytes) {
      output_.file().write(offset, std::as_bytes(std::span(bytes)));
    };
    if (!std::exchange(has_header_, true)) {
      write(0, tiff_header(placing_.big, placing_.offset) + preamble());
    }
    write(placing_.offset, directories());
  }

  std::string name_;
  OutputFormat format_;
  PlanePlan plan_;  ///< These three are of the plane that is being written.
  std::vector<Raster> rasters_;
  Placing placing_;
  storage::OutputFile output_;
  storage::Appender appender_;
  std::optional<RawBlocks> raw_blocks_;
  std::optional<TileSpool> spool_;
  bool has_header_ = false;
};

}  // namespace

bool needs_big_tiff(const std::string& name, const Stack& stack, const OutputFormat& format) {
  // For a later plane whose metadata is longer than the first one's.
  constexpr std::int64_t spare_bytes = 64 * kib;
  std::int64_t bytes = 0;
  for (const std::string& description : stack_descriptions(name, stack, format)) {
    bytes += std::ssize(description);
  }
  for (const PlaneGroup& group : stack.groups) {
    const PlanePlan plan = plan_plane(name, group.info, format);
    if (plan.worst_bytes() > UINT32_MAX) {
      return true;
    }
    const std::int64_t tags_bytes = std::ssize(plane_directories(plan, rasters_of(plan), {}));
    bytes += group.planes * (plan.worst_bytes() + tags_bytes + spare_bytes);
  }
  return bytes > UINT32_MAX;
}

std::vector<Layer> sink_parts(const std::filesystem::path& path, const ImageInfo& info,
                              const OutputFormat& format) {
  return plan_plane(path.string(), info, format).parts();
}

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format, Layer part) {
  const PlanePlan plan = plan_plane(path.string(), info, format);
  if (has_raw_blocks(plan, format)) {
    return RawBlocks::layout(plan.grid(part), info.pixel_bytes(), raw_method(path, format));
  }
  const Coding& coding = plan.coding(part);
  const bool is_huge = appends_in_huge_pages(path, plan, format);
  // Through system calls a file takes one write at a time, and more threads would spin.
  const int deflated_writers = is_huge ? 8 : 2;
  const bool is_as_device = coding.tiled && coding.compression == Compression::deflate &&
                            coding.level == 1 && coding.predicts && !coding.is_bilevel &&
                            plan.channels == 1;
  return {.grid = plan.grid(part),
          .worker_bytes =
              encoding_writer_bytes(coding) + (is_huge ? storage::HugePages::page_bytes : 0),
          .is_compressed = coding.compression != Compression::none,
          .deflated_writers = is_as_device ? deflated_writers : 0};
}

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const Stack& stack,
                                           const OutputFormat& format) {
  return std::make_unique<TiffSink>(output, stack, format);
}

}  // namespace millrace::formats::tiff
