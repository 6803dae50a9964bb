#include "io/vips/loaded_image.hpp"

#include <unistd.h>

#include <algorithm>

namespace millrace::io::vips {

LoadedImage::LoadedImage(const InspectedFile& inspected, std::int64_t page, VipsFailOn fail_on)
    : inspected_(inspected), size_bytes_(inspected.file.size_bytes()) {
  load(page, fail_on);
  if (image_) {
    restore_values();
  }
}

void LoadedImage::load(std::int64_t page, VipsFailOn fail_on) {
  // Given a name, libvips would look for options in it; given the descriptor, it would share
  // its position with every other reader.
  const Owned<VipsSourceCustom> source(vips_source_custom_new());
  connect(source.get(), "read", on_read, this);
  connect(source.get(), "seek", on_seek, this);
  const Loader& loader = inspected_.loader;
  // Otherwise a large image that cannot be streamed goes to a temporary file.
  const gboolean in_memory = loader.held_bytes_per_sample > 0 ? TRUE : FALSE;
  // A null name ends the arguments.
  const char* const page_name = loader.has_frames ? "page" : nullptr;
  VipsImage* image = nullptr;
  if (vips_call(loader.operation, source.get(), &image, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on",
                fail_on, "memory", in_memory, page_name, static_cast<int>(page), nullptr) == 0) {
    image_.reset(image);
  }
}

void LoadedImage::restore_values() {
  const int bits = inspected_.inspection.stored_bits.value_or(
      number_field(image(), "heif-bitdepth").value_or(8));
  VipsImage* restored = nullptr;
  if (inspected_.reads_indices) {
    vips_extract_band(image(), &restored, 0, nullptr);
    image_.reset(restored);
  } else if (bits > 8 && bits < 16) {
    stored_bits_ = bits;
    vips_rshift_const1(image(), &restored, 16 - bits, nullptr);
    image_.reset(restored);
  }
}

gint64 LoadedImage::on_read(VipsSourceCustom* /*source*/, void* data, gint64 bytes,
                            LoadedImage* self) {
  const InspectedFile& inspected = self->inspected_;
  const std::int64_t begin = self->position_;
  const ssize_t count = TEMP_FAILURE_RETRY(pread(inspected.file.descriptor(), data, bytes, begin));
  self->position_ += count > 0 ? count : 0;
  if (inspected.reads_indices) {
    const Patch& patch = inspected.inspection.index_patch;
    const std::int64_t end = std::min(self->position_, patch.offset + std::ssize(patch.bytes));
    for (std::int64_t at = std::max(begin, patch.offset); at < end; ++at) {
      static_cast<char*>(data)[at - begin] = patch.bytes[at - patch.offset];
    }
  }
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

}  // namespace millrace::io::vips
