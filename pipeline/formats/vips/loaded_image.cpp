#include "formats/vips/loaded_image.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "formats/metadata/bytes.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::vips {

std::int64_t InspectedFile::read_patched(std::int64_t offset,
                                         std::span<char> bytes) const noexcept {
  const std::int64_t count = file.try_read(offset, std::as_writable_bytes(bytes));
  if (reads_indices) {
    const Patch& patch = inspection.index_patch;
    const std::int64_t end = std::min(offset + count, patch.offset + std::ssize(patch.bytes));
    for (std::int64_t at = std::max(offset, patch.offset); at < end; ++at) {
      bytes[at - offset] = patch.bytes[at - patch.offset];
    }
  }
  return count;
}

LoadedImage::LoadedImage(const InspectedFile& inspected, std::int64_t page, std::int64_t page_count)
    : inspected_(inspected), size_bytes_(inspected.file.size_bytes()) {
  if (const std::optional<std::int64_t> from = inspected.inspection.spaced_from) {
    size_bytes_ += size_bytes_ - *from;
  }
  if (std::string_view(inspected.loader.operation).ends_with("_buffer")) {
    load_buffer();
  } else {
    load_source(page, page_count);
  }
}

LoadedImage::LoadedImage(const InspectedFile& inspected, std::string contents)
    : inspected_(inspected), contents_(std::move(contents)), size_bytes_(std::ssize(*contents_)) {
  load_source(0, 1);
}

void LoadedImage::load_source(std::int64_t page, std::int64_t page_count) {
  // A custom source is needed: libvips would look for options in a file name, and would share a
  // descriptor's position with every other reader.
  const Owned<VipsSourceCustom> source(vips_source_custom_new());
  connect(source.get(), "read", on_read, this);
  connect(source.get(), "seek", on_seek, this);
  const Loader& loader = inspected_.loader;
  // Without this option, libvips decodes a large image that cannot be streamed to a temporary file.
  const gboolean in_memory = loader.held_bytes_per_sample > 0 && page_count == 1 ? TRUE : FALSE;
  // A null name ends the arguments.
  const char* const page_name = loader.has_frames ? "page" : nullptr;
  VipsImage* image = nullptr;
  if (vips_call(loader.operation, source.get(), &image, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on",
                VIPS_FAIL_ON_ERROR, "memory", in_memory, page_name, static_cast<int>(page), "n",
                static_cast<int>(page_count), nullptr) == 0) {
    image_.reset(image);
  }
}

void LoadedImage::load_buffer() {
  std::string& contents = contents_.emplace(size_bytes_, '\0');
  if (inspected_.read_patched(0, contents) != size_bytes_) {
    inspected_.file.fail("cannot read all of its {} bytes at once", size_bytes_);
  }
  VipsBlob* blob = vips_blob_new(nullptr, contents.data(), contents.size());
  VipsImage* image = nullptr;
  if (vips_call(inspected_.loader.operation, blob, &image, "fail_on", VIPS_FAIL_ON_ERROR, "memory",
                TRUE, nullptr) == 0) {
    image_.reset(image);
  }
  vips_area_unref(&blob->area);
}

std::int64_t LoadedImage::read_spaced(std::span<char> bytes) const {
  const std::int64_t from = inspected_.inspection.spaced_from.value_or(0);
  if (position_ < from) {
    return inspected_.read_patched(position_,
                                   bytes.first(std::min(from - position_, std::ssize(bytes))));
  }
  const std::int64_t shown = position_ - from;
  if (shown % 2 == 1 && !bytes.empty()) {
    bytes.front() = ' ';
    return 1;
  }
  const std::int64_t count =
      inspected_.read_patched(from + shown / 2, bytes.first((bytes.size() + 1) / 2));
  const std::int64_t spaced_count = count > 0 ? std::min(2 * count, std::ssize(bytes)) : count;
  for (std::int64_t at = spaced_count - 1; at > 0; --at) {
    bytes[at] = at % 2 == 0 ? bytes[at / 2] : ' ';
  }
  return spaced_count;
}

gint64 LoadedImage::on_read(VipsSourceCustom* /*source*/, void* data, gint64 bytes,
                            LoadedImage* self) {
  const std::span wanted(static_cast<char*>(data), bytes);
  std::int64_t count = 0;
  if (self->contents_) {
    count = static_cast<std::int64_t>(
        part_of(*self->contents_, self->position_).copy(wanted.data(), wanted.size()));
  } else if (self->inspected_.inspection.spaced_from) {
    count = self->read_spaced(wanted);
  } else {
    count = self->inspected_.read_patched(self->position_, wanted);
  }
  self->position_ += std::max<std::int64_t>(count, 0);
  return count;
}

gint64 LoadedImage::on_seek(VipsSourceCustom* /*source*/, gint64 offset, int whence,
                            LoadedImage* self) {
  if (whence != SEEK_SET) {
    offset += whence == SEEK_END ? self->size_bytes_ : self->position_;
  }
  self->position_ = offset;
  return offset;
}

Animation::Animation(std::shared_ptr<const InspectedFile> inspected, ImageInfo info,
                     std::int64_t frames)
    : inspected_(std::move(inspected)), info_(std::move(info)), frames_(frames) {}

void Animation::read(std::int64_t page, const PixelView& pixels) {
  const std::scoped_lock lock(mutex_);
  // The decoder is put back at the end, so one that has thrown is not used again.
  std::unique_ptr<FrameDecoder> decoder = std::move(decoder_);
  if (!decoder || page + 1 < drawn_frames_) {
    decoder.reset();
    decoder = inspected_->loader.open_frames(*inspected_, info_, frames_);
    canvas_.assign(info_.size.area() * info_.pixel_bytes(), std::byte{});
    drawn_frames_ = 0;
  }
  const PixelView canvas =
      PixelView::tight(canvas_.data(), Rect::of(info_.size), info_.pixel_bytes());
  for (; drawn_frames_ <= page; ++drawn_frames_) {
    decoder->draw_next(canvas);
  }
  copy_overlap(canvas, pixels);
  decoder_ = std::move(decoder);
}

}  // namespace millrace::formats::vips
