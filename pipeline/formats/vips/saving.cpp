#include "formats/vips/saving.hpp"

#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/xmp.hpp"
#include "formats/vips/embedding.hpp"

namespace millrace::formats::vips {
namespace {

VipsInterpretation interpretation_of(const ImageInfo& info) {
  if (info.colour == Colour::cmyk) {
    return VIPS_INTERPRETATION_CMYK;
  }
  if (info.type == SampleType::uint16) {
    return info.bands < 3 ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_RGB16;
  }
  return info.bands < 3 ? VIPS_INTERPRETATION_B_W : VIPS_INTERPRETATION_sRGB;
}

/// Attaches the profile, EXIF and XMP of `info` to `image`.
void attach_metadata(const ImageInfo& info, VipsImage* image) {
  const auto attach = [&](const char* name, std::string_view bytes) {
    if (!bytes.empty()) {
      vips_image_set_blob_copy(image, name, bytes.data(), bytes.size());
    }
  };
  attach(VIPS_META_ICC_NAME, info.icc_profile.text());
  attach(VIPS_META_XMP_NAME, current_xmp(info));
  if (const std::string exif = exif_block(info, true); !exif.empty()) {
    attach(VIPS_META_EXIF_NAME, std::string(exif_signature) + exif);
  }
}

/// Runs a saver to its end. Returns false if libvips failed.
bool save(const char* operation, const std::string& options, VipsImage* image, VipsTarget* target) {
  const Owned<VipsObject> saver(reinterpret_cast<VipsObject*>(vips_operation_new(operation)));
  if (!saver) {
    return false;
  }
  g_object_set(saver.get(), "in", image, "target", target, nullptr);
  return vips_object_set_from_string(saver.get(), options.c_str()) == 0 &&
         vips_object_build(saver.get()) == 0;
}

constexpr std::string_view trial_exif_text = "A trial of EXIF";
constexpr std::string_view trial_xmp_text = "<trial-of-xmp/>";

/// Returns null if libvips failed.
Owned<VipsImage> trial_image(int bands) {
  ImageInfo info{
      .size = {16, 16}, .bands = bands, .colour = bands == 1 ? Colour::grey : Colour::rgb};
  const Field artist{TIFF_ASCII, std::string(trial_exif_text) + '\0'};
  info.metadata.exif = Blob(serialise_exif({.image = {{TIFFTAG_ARTIST, artist}}}));
  info.metadata.xmp = Blob(trial_xmp_text);
  const std::string pixels(info.size.area() * bands, '\0');
  Owned<VipsImage> image(vips_image_new_from_memory_copy(
      pixels.data(), pixels.size(), static_cast<int>(info.size.width),
      static_cast<int>(info.size.height), bands, VIPS_FORMAT_UCHAR));
  if (image) {
    image->Type = interpretation_of(info);
    attach_metadata(info, image.get());
  }
  return image;
}

SaverTrial run_trial(const Saver& saver) {
  start_library();
  if (vips_type_find("VipsOperation", saver.operation) == 0) {
    return {.failure = fmt::format("it has no {}", saver.operation)};
  }
  SaverTrial trial;
  const std::optional<LibraryError> error = try_libvips(
      [&] {
        const Owned<VipsImage> image = trial_image(saver.holds_rgb ? 3 : 1);
        const Owned<VipsTarget> target(vips_target_new_to_memory());
        if (!image || !save(saver.operation, saver_options(saver, {}), image.get(), target.get())) {
          return false;
        }
        VipsBlob* blob = nullptr;
        g_object_get(target.get(), "blob", &blob, nullptr);
        if (blob != nullptr) {
          const std::string_view file(static_cast<const char*>(blob->area.data), blob->area.length);
          trial.keeps_exif_and_xmp = file.find(trial_exif_text) != std::string_view::npos &&
                                     file.find(trial_xmp_text) != std::string_view::npos;
          vips_area_unref(&blob->area);
        }
        return true;
      },
      ErrorSource::saver);
  trial.failure = error ? error->reason : "";
  return trial;
}

}  // namespace

bool RowChannel::give(const PixelView& rows) {
  std::unique_lock lock(mutex_);
  ensure(closed_ || rows.rect.y == next_row_, "a sequential sink is written downwards");
  offered_ = rows;
  changed_.notify_all();
  changed_.wait(lock, [&] { return closed_ || next_row_ >= rows.rect.bottom(); });
  offered_ = {};
  return next_row_ >= rows.rect.bottom();
}

bool RowChannel::take(const PixelView& rows) {
  std::unique_lock lock(mutex_);
  if (rows.rect.y != next_row_) {
    return false;
  }
  while (next_row_ < rows.rect.bottom()) {
    changed_.wait(lock, [&] { return closed_ || next_row_ < offered_.rect.bottom(); });
    if (closed_) {
      return false;
    }
    copy_overlap(offered_, rows);
    next_row_ = std::min(offered_.rect.bottom(), rows.rect.bottom());
    if (next_row_ == offered_.rect.bottom()) {
      changed_.notify_all();
    }
  }
  return true;
}

void RowChannel::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

SaverThread::SaverThread(const storage::File& file, const Saver& saver, const ImageInfo& info,
                         const OutputFormat& format)
    : file_(file), saver_(saver), info_(info) {
  start_library();
  thread_ = std::thread([this, options = saver_options(saver, format)] { run(options); });
}

SaverThread::~SaverThread() {
  rows_.close();
  if (thread_.joinable()) {
    thread_.join();
  }
}

void SaverThread::give(const PixelView& rows) {
  if (!rows_.give(rows)) {
    finish();
    ensure(false, "a saver takes every row, or fails");
  }
}

void SaverThread::finish() {
  if (thread_.joinable()) {
    thread_.join();
  }
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void SaverThread::run(const std::string& options) noexcept {
  try {
    const Owned<VipsTargetCustom> target(vips_target_custom_new());
    connect(target.get(), "write", on_write, this);
    connect(target.get(), "seek", on_seek, this);
    const Owned<VipsImage> image = pulled_image();
    if (!image || !save(saver_.operation, options, image.get(), &target->parent_object)) {
      file_.fail("cannot write it as {} ({})", saver_.name, last_saver_error());
    }
  } catch (...) {
    if (!failure_) {
      failure_ = std::current_exception();
    }
  }
  rows_.close();
}

/// Returns null if libvips failed.
Owned<VipsImage> SaverThread::pulled_image() {
  constexpr double px_per_mm = 72 / 25.4;
  const Owned<VipsImage> image(vips_image_new());
  vips_image_init_fields(image.get(), static_cast<int>(info_.size.width),
                         static_cast<int>(info_.size.height), info_.bands,
                         info_.type == SampleType::uint8 ? VIPS_FORMAT_UCHAR : VIPS_FORMAT_USHORT,
                         VIPS_CODING_NONE, interpretation_of(info_), px_per_mm, px_per_mm);
  if (saver_.embed == nullptr) {
    attach_metadata(info_, image.get());
  }
  // Whatever order the saver asks in, vips_sequential pulls whole rows, once, from the top.
  constexpr int rows_per_pull = 16;
  VipsImage* ordered = nullptr;
  if (vips_image_pipelinev(image.get(), VIPS_DEMAND_STYLE_THINSTRIP, nullptr) != 0 ||
      vips_image_generate(image.get(), nullptr, on_pull, nullptr, this, nullptr) != 0 ||
      vips_sequential(image.get(), &ordered, "tile_height", rows_per_pull, nullptr) != 0) {
    return nullptr;
  }
  return Owned<VipsImage>(ordered);
}

void SaverThread::write(std::string_view bytes) {
  std::string embedded;
  if (position_ == 0 && saver_.embed != nullptr) {
    bytes = embedded = saver_.embed(bytes, info_);
  }
  file_.write(position_, std::as_bytes(std::span(bytes)));
  position_ += std::ssize(bytes);
}

int SaverThread::on_pull(VipsRegion* region, void* /*sequence*/, void* saving, void* /*unused*/,
                         gboolean* /*stop*/) {
  auto& self = *static_cast<SaverThread*>(saving);
  const VipsRect& wanted = region->valid;
  const PixelView rows{reinterpret_cast<std::byte*>(region->data),
                       {wanted.left, wanted.top, wanted.width, wanted.height},
                       self.info_.pixel_bytes(),
                       region->bpl};
  return self.rows_.take(rows) ? 0 : -1;
}

gint64 SaverThread::on_write(VipsTargetCustom* /*target*/, const void* data, gint64 bytes,
                             SaverThread* self) {
  // The JPEG 2000 saver retries a failed write for ever. So every write is reported as a success,
  // and after a failure the saver is stopped at its next pull.
  try {
    if (!self->failure_) {
      self->write(std::string_view(static_cast<const char*>(data), bytes));
    }
  } catch (...) {
    self->failure_ = std::current_exception();
    self->rows_.close();
  }
  return bytes;
}

gint64 SaverThread::on_seek(VipsTargetCustom* /*target*/, gint64 offset, int whence,
                            SaverThread* self) {
  if (whence == SEEK_END) {
    return -1;  // No saver seeks from the end.
  }
  self->position_ = offset + (whence == SEEK_CUR ? self->position_ : 0);
  return self->position_;
}

SaverTrial try_saver(const Saver& saver) {
  static std::mutex mutex;
  static std::map<std::string_view, SaverTrial> trials;
  const std::scoped_lock lock(mutex);
  if (!trials.contains(saver.name)) {
    trials.emplace(saver.name, run_trial(saver));
  }
  return trials.at(saver.name);
}

}  // namespace millrace::formats::vips
