#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <optional>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "formats/direct_writer.hpp"
#include "formats/parts.hpp"
#include "formats/raw_blocks.hpp"
#include "formats/tiff/block_writers.hpp"
#include "formats/tiff/driver.hpp"
#include "formats/tiff/plane_directories.hpp"
#include "formats/tiff/plane_plan.hpp"
#include "storage/appender.hpp"
#include "storage/mapped_write.hpp"

namespace millrace::formats::tiff {
namespace {

// Segments that wait in a spool or in shards' parts are copied to the output in order: row by row,
// from the smallest level up.

struct SegmentMove {
  /// The segment in a shard's part, or null if it is in the spool.
  const Stored* in_part = nullptr;
  std::int64_t from = 0;  ///< The offset in the spool.
  std::int64_t to = 0;
  std::int64_t bytes = 0;
};

/// A COG's tile has its length before it and its last bytes again behind it, so that a client can
/// fetch it without the table of lengths.
std::int64_t leader_bytes_of(const PlanePlan& plan) {
  return plan.layout == Layout::cog ? 4 : 0;
}

void move_segment(const SegmentMove& move, std::int64_t leader_bytes, const storage::File* spool,
                  const storage::Appender& file, std::vector<std::byte>& buffer) {
  buffer.resize(std::max<std::size_t>(buffer.size(), move.bytes + 2 * leader_bytes));
  const std::span<std::byte> framed = std::span(buffer).first(move.bytes + 2 * leader_bytes);
  if (move.in_part != nullptr) {
    move.in_part->read(framed.subspan(leader_bytes, move.bytes));
  } else {
    spool->read(move.from, framed.subspan(leader_bytes, move.bytes));
  }
  for (std::int64_t index = 0; index < leader_bytes; ++index) {
    framed[index] = static_cast<std::byte>(move.bytes >> (8 * index));
  }
  std::ranges::copy(framed.subspan(move.bytes, leader_bytes), framed.last(leader_bytes).begin());
  file.write(move.to - leader_bytes, framed);
}

/// Reserves a place at the end of `file` for each waiting segment, and enters it in the tables. In
/// a COG, every segment waits.
std::vector<SegmentMove> place_segments(const PlanePlan& plan, std::vector<SegmentTable>& tables,
                                        storage::Appender& file) {
  const std::int64_t leader_bytes = leader_bytes_of(plan);
  std::vector<SegmentMove> moves;
  for (int level = plan.levels - 1; level >= 0; --level) {
    for (std::int64_t index = 0; index < plan.grid({level}).count(); ++index) {
      for (SegmentTable& table : tables) {
        const bool is_in_parts = !table.in_parts.empty();
        if (table.layer.level == level && (is_in_parts || plan.layout == Layout::cog)) {
          const std::int64_t bytes = table.lengths[index];
          const std::int64_t place = file.take(bytes + 2 * leader_bytes) + leader_bytes;
          moves.push_back({is_in_parts ? &table.in_parts[index] : nullptr,
                           std::exchange(table.offsets[index], place), place, bytes});
        }
      }
    }
  }
  return moves;
}

/// Copies the segments on several threads, each of which holds one segment at a time.
void move_segments(const PlanePlan& plan, const std::vector<SegmentMove>& moves,
                   const storage::File* spool, const storage::Appender& file, int threads,
                   const std::stop_token& stop) {
  // Each thread takes a run of neighbouring segments, so that threads seldom contend for a page.
  constexpr std::size_t run_segments = 16;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::vector<std::byte> buffer;
    try {
      for (std::size_t first = 0; (first = next.fetch_add(run_segments)) < moves.size();) {
        fail_if_cancelled(stop);
        for (const SegmentMove& move :
             std::span(moves).subspan(first, std::min(run_segments, moves.size() - first))) {
          move_segment(move, leader_bytes_of(plan), spool, file, buffer);
        }
      }
    } catch (...) {
      next = moves.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers(
      std::min<std::size_t>(threads - 1, moves.size() / run_segments));
  for (std::future<void>& helper : helpers) {
    helper = std::async(std::launch::async, work);
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

/// Whether the file is a single uncompressed directory, whose blocks have fixed offsets.
bool has_raw_blocks(const PlanePlan& plan, const OutputFormat& format) {
  return plan.pixels.compression == Compression::none && plan.layers().size() == 1 &&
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

/// Huge pages pay only in a file that is at least this large.
constexpr std::int64_t least_huge_bytes = 32 * mib;

/// Whether a file without fixed offsets may grow by whole huge pages.
bool appends_in_huge_pages(const std::filesystem::path& path, const PlanePlan& plan,
                           const OutputFormat& format) {
  return (format.is_stack ||
          plan.grid({}).count() * plan.pixels.segment_bytes() >= least_huge_bytes) &&
         raw_method(path, format) == RawBlocks::Method::huge_pages;
}

/// An upper bound on the file's size, unless a later plane has far more metadata than the first.
std::int64_t worst_file_bytes(const std::string& name, const Stack& stack,
                              const OutputFormat& format) {
  constexpr std::int64_t spare_bytes = 64 * kib;
  std::int64_t bytes = 0;
  for (const std::string& description : stack_descriptions(name, stack, format)) {
    bytes += std::ssize(description);
  }
  for (const PlaneGroup& group : stack.groups) {
    const PlanePlan plan = plan_plane(name, group.info, format);
    // The directories of a plane that is too large for a classic TIFF cannot be serialised as one.
    const std::int64_t tags_bytes =
        plan.worst_bytes() > UINT32_MAX
            ? 0
            : std::ssize(plane_directories(plan, segment_tables_of(plan), {}));
    bytes += group.planes * (plan.worst_bytes() + tags_bytes + spare_bytes);
  }
  return bytes;
}

/// Writes a TIFF plane by plane. A plane's directories come before its pixels, but are written
/// last, into room that was left for them.
class TiffSink final : public DatasetWriter {
 public:
  TiffSink(const storage::Location& output, const Stack& stack, const OutputFormat& format)
      : name_(output.name()),
        format_(format),
        plan_(plan_plane(name_, stack.groups.front().info, format)),
        tables_(segment_tables_of(plan_)),
        // GDAL takes every reduced page of a file for a level of the first plane.
        placement_{.nests_levels = format.layout == Layout::ome || format.is_stack,
                   .descriptions = stack_descriptions(name_, stack, format)},
        output_(output.create(format.sync)),
        appender_(output_.file(), 0) {
    placement_.big = needs_big_tiff(name_, stack, format);
    placement_.offset = std::ssize(tiff_header(placement_.big, 0)) + std::ssize(preamble());
    appender_.take(placement_.offset + std::ssize(directories()));
    if (has_raw_blocks(plan_, format)) {
      lay_out_raw_blocks();
      return;
    }
    if (format.layout == Layout::cog) {
      spool_.emplace(output_.folder(), name_);
    }
    if (const std::int64_t most_bytes = worst_file_bytes(name_, stack, format);
        most_bytes >= least_huge_bytes && appends_in_huge_pages(output_.folder(), plan_, format)) {
      (spool_ ? spool_->appender : appender_).try_huge_pages(most_bytes);
    }
  }

  std::unique_ptr<BlockWriter> writer(Layer layer) override {
    if (raw_blocks_) {
      return std::make_unique<DirectWriter>(
          [this](std::int64_t index, const PixelView& pixels) { write_raw(index, pixels); });
    }
    std::vector<SegmentTable*> by_channel;
    for (SegmentTable& table : tables_) {
      if (table.layer == layer) {
        by_channel.push_back(&table);
      }
    }
    // Segments are appended in the order in which they come.
    storage::Appender& appender = spool_ ? spool_->appender : appender_;
    const auto store = [this, by_channel, &appender](int channel, std::int64_t index,
                                                     std::span<const std::byte> stream) {
      record(*by_channel[channel], index, appender.append(stream), std::ssize(stream));
    };
    return encoding_writer(plan_, layer, output_.file(), store);
  }

  void copy_from(const PartSet& parts, const Address& address, int levels,
                 const Copying& copying) override {
    for (SegmentTable& table : tables_) {
      if (table.layer.level < levels) {
        table.in_parts =
            parts.find_all(address.entry(table.layer, table.channel), std::ssize(table.lengths));
        std::ranges::transform(table.in_parts, table.lengths.begin(),
                               [](const Stored& each) { return each.entry.bytes; });
      }
    }
    if (!spool_) {
      move_segments(plan_, place_segments(plan_, tables_, appender_), nullptr, appender_,
                    copying.threads, copying.stop);
    }
  }

  void next_plane(const ImageInfo& info) override {
    ensure(format_.is_stack, "a sink was told of its planes");
    check_complete();
    appender_.take(appender_.end() % 2);
    placement_.next_offset = appender_.end();
    write_directories();

    plan_ = plan_plane(name_, info, format_);
    tables_ = segment_tables_of(plan_);
    placement_.offset = std::exchange(placement_.next_offset, 0);
    placement_.descriptions.clear();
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

  void publish(const std::stop_token& stop) override { output_.publish(format_.made, stop); }

 private:
  /// Writes uncompressed pixels straight from the caller's buffer to their fixed offsets.
  void write_raw(std::int64_t index, const PixelView& pixels) {
    const Coding& coding = plan_.pixels;
    raw_blocks_->write(index, pixels);
    record(tables_.front(), index, raw_blocks_->offset(index),
           coding.stored_rows(pixels.rect) * coding.rows().bytes());
  }

  /// A COG's tiles do not come in the order of the file, so they wait in this temporary file.
  struct TileSpool {
    TileSpool(const std::filesystem::path& folder, const std::string& name) : file(folder, name) {
      file.drop_name();
    }

    storage::TemporaryFile file;
    storage::Appender appender{file.file(), 0};
  };

  void record(SegmentTable& table, std::int64_t index, std::int64_t offset, std::int64_t bytes) {
    ensure(table.lengths.at(index) == 0, "a block is written once");
    table.offsets[index] = offset;
    table.lengths[index] = bytes;
    output_.note_written(spool_ ? 0 : bytes);
  }

  std::string preamble() const {
    return format_.layout == Layout::cog ? cog_preamble(plan_.has_mask) : "";
  }

  std::string directories() const { return plane_directories(plan_, tables_, placement_); }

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
    for (const SegmentTable& table : tables_) {
      ensure(std::ranges::count(table.lengths, 0) == 0, "every block was written");
    }
  }

  void empty_spool(const Copying& copying) {
    spool_->appender.finish();
    const std::vector<SegmentMove> moves = place_segments(plan_, tables_, appender_);
    if (appends_in_huge_pages(output_.folder(), plan_, format_)) {
      appender_.try_huge_pages(appender_.end());
    }
    move_segments(plan_, moves, &spool_->file.file(), appender_, copying.threads, copying.stop);
    spool_.reset();
  }

  void write_directories() {
    const auto write = [&](std::int64_t offset, std::string_view bytes) {
      appender_.write(offset, std::as_bytes(std::span(bytes)));
    };
    if (!std::exchange(has_header_, true)) {
      write(0, tiff_header(placement_.big, placement_.offset) + preamble());
    }
    write(placement_.offset, directories());
  }

  std::string name_;
  OutputFormat format_;
  PlanePlan plan_;  ///< These three members describe the plane that is being written.
  std::vector<SegmentTable> tables_;
  Placement placement_;
  storage::OutputFile output_;
  storage::Appender appender_;
  std::optional<RawBlocks> raw_blocks_;
  std::optional<TileSpool> spool_;
  bool has_header_ = false;
};

class TiffPartWriter final : public PartWriter {
 public:
  TiffPartWriter(PartFile& file, std::string name, OutputFormat format)
      : file_(file), name_(std::move(name)), format_(std::move(format)) {}

  void begin_plane(const Address& address, const ImageInfo& info) override {
    address_ = address;
    plan_ = plan_plane(name_, info, format_);
  }

  /// A block's channel 0 is entered last.
  std::vector<std::int64_t> finished_blocks(const PartSet& parts, Layer layer) override {
    std::vector<std::int64_t> indices;
    for (const Stored& block : parts.find(address_.entry(layer))) {
      indices.push_back(block.entry.index);
    }
    return indices;
  }

  std::unique_ptr<BlockWriter> writer(Layer layer) override {
    const auto store = [this, layer](int channel, std::int64_t index, PartFile::Bytes stream) {
      Entry entry = address_.entry(layer, channel);
      entry.index = index;
      file_.add(entry, {&stream, 1});
    };
    return encoding_writer(plan_, layer, file_.file(), store);
  }

 private:
  PartFile& file_;
  std::string name_;
  OutputFormat format_;
  Address address_;
  PlanePlan plan_;
};

}  // namespace

bool needs_big_tiff(const std::string& name, const Stack& stack, const OutputFormat& format) {
  return worst_file_bytes(name, stack, format) > UINT32_MAX;
}

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format, Layer layer) {
  const PlanePlan plan = plan_plane(path.string(), info, format);
  if (has_raw_blocks(plan, format)) {
    return RawBlocks::layout(plan.grid(layer), info.pixel_bytes(), raw_method(path, format));
  }
  const Coding& coding = plan.coding(layer);
  const bool is_huge = appends_in_huge_pages(path, plan, format);
  // The kernel lets one thread at a time write to a file, so more writers would only spin.
  const int packed_writers = is_huge ? 8 : 2;
  const bool is_deflated_as_on_device = coding.compression == Compression::deflate &&
                                        coding.level == 1 && coding.predicts && !coding.is_bilevel;
  const bool is_as_device =
      coding.tiled && plan.channels == 1 && (is_deflated_as_on_device || coding.jpeg());
  return {.grid = plan.grid(layer),
          .worker_bytes =
              encoding_writer_bytes(coding) + (is_huge ? storage::HugePages::page_bytes : 0),
          .is_compressed = coding.compression != Compression::none,
          .packed_writers = is_as_device ? packed_writers : 0,
          .jpeg = coding.jpeg()};
}

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const Stack& stack,
                                           const OutputFormat& format) {
  return std::make_unique<TiffSink>(output, stack, format);
}

std::unique_ptr<PartWriter> part_writer(PartFile& file, const std::filesystem::path& path,
                                        const OutputFormat& format) {
  return std::make_unique<TiffPartWriter>(file, path.string(), format);
}

}  // namespace millrace::formats::tiff
