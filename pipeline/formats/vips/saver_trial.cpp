#include "formats/vips/saver_trial.hpp"

#include <fmt/format.h>
#include <tiff.h>

#include <map>
#include <mutex>

#include "formats/metadata/exif_writer.hpp"
#include "formats/vips/saving.hpp"

namespace millrace::formats::vips {
namespace {

constexpr std::string_view trial_exif_text = "A trial of EXIF";
constexpr std::string_view trial_xmp_text = "<trial-of-xmp/>";

/// Null if libvips failed.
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
  const std::optional<Complaint> complaint = complaint_about(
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
      Complainant::saver);
  trial.failure = complaint ? complaint->reason : "";
  return trial;
}

}  // namespace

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
