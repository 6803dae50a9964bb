#include "io/vips/loaded_image.hpp"

#include <unistd.h>

namespace millrace::io::vips {

LoadedImage::LoadedImage(const File& file, const Loader& loader, VipsFailOn fail_on)
    : file_(file), loader_(loader), size_bytes_(file.size_bytes()) {
  start_library();
  // Given a name, libvips would look for options in it; given the descriptor, it would share
  // its position with every other reader.
  const Owned<VipsSourceCustom> source(vips_source_custom_new());
  connect(source.get(), "read", on_read, this);
  connect(source.get(), "seek", on_seek, this);
  // Otherwise a large image that cannot be streamed goes to a temporary file.
  const gboolean in_memory = loader.held_bytes_per_sample > 0 ? TRUE : FALSE;
  VipsImage* image = nullptr;
  if (vips_call(loader.operation, source.get(), &image, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on",
                fail_on, "memory", in_memory, nullptr) != 0) {
    fail_damaged(take_complaint().reason);
  }
  image_.reset(image);
}

bool LoadedImage::turn_upright() {
  if (vips_image_get_orientation(image()) == 1) {
    return true;
  }
  if (turns_rows()) {
    VipsImage* whole = vips_image_copy_memory(image());
    if (whole == nullptr) {
      return false;
    }
    image_.reset(whole);
  }
  VipsImage* upright = nullptr;
  if (vips_autorot(image(), &upright, nullptr) != 0) {
    return false;
  }
  image_.reset(upright);
  return true;
}

bool LoadedImage::read(const PixelView& pixels) const {
  // A region belongs to one thread, and the next call may come from another.
  const Owned<VipsRegion> region(vips_region_new(image()));
  const VipsRect rows{0, static_cast<int>(pixels.rect.y), static_cast<int>(pixels.rect.width),
                      static_cast<int>(pixels.rect.height)};
  if (!region || vips_region_prepare(region.get(), &rows) != 0) {
    return false;
  }
  auto* first = reinterpret_cast<std::byte*>(VIPS_REGION_ADDR(region, 0, rows.top));
  copy_overlap({first, pixels.rect, pixels.pixel_bytes, region->bpl}, pixels);
  return true;
}

void LoadedImage::fail_damaged(std::string_view reason) const {
  file_.fail("the {} file is cut off or damaged ({})", loader_.name, reason);
}

gint64 LoadedImage::on_read(VipsSourceCustom* /*source*/, void* data, gint64 bytes,
                            LoadedImage* self) {
  const ssize_t count =
      TEMP_FAILURE_RETRY(pread(self->file_.descriptor(), data, bytes, self->position_));
  self->position_ += count > 0 ? count : 0;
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
