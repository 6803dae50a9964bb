#include "formats/vips/library.hpp"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "core/environment.hpp"
#include "core/error.hpp"

namespace millrace::formats::vips {
namespace {

/// Whether a line of the error buffer comes from a saver, which also complains when its input
/// fails.
bool is_from_saver(std::string_view line) {
  const std::string_view domain = line.substr(0, line.find(':'));
  return domain.starts_with("vips2") || domain.find("save") != std::string::npos;
}

/// A lock that first attempts share, and that a repeated attempt holds alone.
class AttemptLock {
 public:
  std::shared_lock<std::shared_mutex> share() {
    const std::scoped_lock queue(queue_);
    return std::shared_lock(attempts_);
  }
  std::unique_lock<std::shared_mutex> take() {
    const std::scoped_lock queue(queue_);
    return std::unique_lock(attempts_);
  }

 private:
  std::mutex queue_;  ///< This keeps a stream of shared holders from starving an exclusive one.
  std::shared_mutex attempts_;
};

AttemptLock& attempt_lock() {
  static AttemptLock lock;
  return lock;
}

/// Empties libvips' error buffer, and returns the first line from that source. Later lines only
/// follow from the first.
LibraryError take_error(ErrorSource from) {
  const std::unique_ptr<char, void (*)(void*)> copy(vips_error_buffer_copy(), g_free);
  std::string_view other = "libvips gives no reason";
  for (std::string_view rest = copy.get(); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (!line.empty() && is_from_saver(line) == (from == ErrorSource::saver)) {
      return {.reason = std::string(line)};
    }
    other = line.empty() ? other : line;
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return {.reason = std::string(other)};
}

}  // namespace

void start_library() {
  static std::once_flag started;
  std::call_once(started, [] {
    const auto ignore = [](const char*, GLogLevelFlags, const char*, void*) {};
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore, nullptr);
    int status = 0;
    start_with_stable_environment([&] { status = vips_init("millrace"); });
    if (status != 0) {
      fail(ErrorKind::file, "libvips cannot start: {}", vips_error_buffer());
    }
    // libvips' operation cache would return a file's old contents.
    vips_cache_set_max(0);
    // The codecs are serial, and more workers would only make the line caches taller.
    vips_concurrency_set(1);
  });
}

std::optional<LibraryError> try_libvips(const std::function<bool()>& attempt, ErrorSource from) {
  start_library();
  if (const auto shared = attempt_lock().share(); attempt()) {
    return std::nullopt;
  }
  const auto alone = attempt_lock().take();
  vips_error_clear();
  return attempt() ? std::nullopt : std::optional(take_error(from));
}

std::string last_saver_error() {
  const auto shared = attempt_lock().share();
  return take_error(ErrorSource::saver).reason;
}

std::optional<int> number_field(VipsImage* image, const char* name) {
  int value = 0;
  const bool is_there = vips_image_get_typeof(image, name) == G_TYPE_INT &&
                        vips_image_get_int(image, name, &value) == 0;
  return is_there ? std::optional(value) : std::nullopt;
}

std::string text_field(VipsImage* image, const std::string& name) {
  char* text = nullptr;
  if (vips_image_get_typeof(image, name.c_str()) != 0) {
    vips_image_get_as_string(image, name.c_str(), &text);
  }
  const std::unique_ptr<char, void (*)(void*)> owned(text, g_free);
  return owned ? owned.get() : "";
}

std::string_view blob_field(VipsImage* image, const char* name) {
  const void* data = nullptr;
  std::size_t bytes = 0;
  if (vips_image_get_typeof(image, name) == VIPS_TYPE_BLOB) {
    vips_image_get_blob(image, name, &data, &bytes);
  }
  return {static_cast<const char*>(data), bytes};
}

bool read_pixels(VipsImage* image, const PixelView& pixels) {
  // A region belongs to one thread, and the next call may come from another.
  const Owned<VipsRegion> region(vips_region_new(image));
  const Rect& rect = pixels.rect;
  const VipsRect area{static_cast<int>(rect.x), static_cast<int>(rect.y),
                      static_cast<int>(rect.width), static_cast<int>(rect.height)};
  if (!region || vips_region_prepare(region.get(), &area) != 0) {
    return false;
  }
  auto* first = reinterpret_cast<std::byte*>(VIPS_REGION_ADDR(region, area.left, area.top));
  copy_overlap({first, rect, pixels.pixel_bytes, region->bpl}, pixels);
  return true;
}

}  // namespace millrace::formats::vips
