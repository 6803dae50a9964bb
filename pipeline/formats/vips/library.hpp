#pragma once

#include <vips/vips.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/pixel_view.hpp"

namespace millrace::formats::vips {

/// libvips' limit on the width and height of an image.
constexpr std::int64_t largest_side_px = 9'999'999;

/// Starts libvips on the first call, with no cache, no warnings and one worker for each image.
void start_library();

struct LibraryError {
  std::string reason;
};

/// Whether the loader's or the saver's error message is wanted.
enum class ErrorSource { loader, saver };

/// Runs `attempt`, which calls libvips and returns whether it succeeded, and returns the error if
/// it did not. libvips has one error buffer for the whole process, so a failed attempt is repeated
/// while no other runs.
std::optional<LibraryError> try_libvips(const std::function<bool()>& attempt,
                                        ErrorSource from = ErrorSource::loader);

/// The reason why a saver has just failed. A saver cannot be repeated, so the reason may belong to
/// another file.
std::string last_saver_error();

struct Unreference {
  void operator()(void* object) const { g_object_unref(object); }
};

/// One reference to a libvips object.
template <typename Object>
using Owned = std::unique_ptr<Object, Unreference>;

/// Makes `object` call `handler(object, ..., context)` on a signal.
template <typename Handler>
void connect(void* object, const char* signal, Handler* handler, void* context) {
  g_signal_connect_data(object, signal, reinterpret_cast<GCallback>(handler), context, nullptr, {});
}

/// These three functions return an empty result if the image has no such field.
std::optional<int> number_field(VipsImage* image, const char* name);
std::string text_field(VipsImage* image, const std::string& name);
std::string_view blob_field(VipsImage* image, const char* name);

/// Fills `pixels` from the same rectangle of the image. Returns false if libvips failed.
bool read_pixels(VipsImage* image, const PixelView& pixels);

}  // namespace millrace::formats::vips
