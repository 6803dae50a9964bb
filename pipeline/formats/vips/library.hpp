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

/// libvips' own limit.
constexpr std::int64_t largest_side_px = 9'999'999;

/// Starts libvips, the first time: with no cache, no warnings and one worker for each image.
void start_library();

struct Complaint {
  std::string reason;
};

/// The part of libvips whose complaint is wanted.
enum class Complainant { loader, saver };

/// Runs `attempt`, which calls libvips and is false if that failed. libvips has one buffer
/// of complaints for the whole process, so a failed attempt is run again while no other runs.
std::optional<Complaint> complaint_about(const std::function<bool()>& attempt,
                                         Complainant from = Complainant::loader);

/// Why a saver has just failed. It cannot be run again, so this may be another file's reason.
std::string saver_complaint();

struct Unreference {
  void operator()(void* object) const { g_object_unref(object); }
};

/// One reference to a libvips object.
template <typename Object>
using Owned = std::unique_ptr<Object, Unreference>;

/// Has `object` call `handler(object, ..., context)` for a signal.
template <typename Handler>
void connect(void* object, const char* signal, Handler* handler, void* context) {
  g_signal_connect_data(object, signal, reinterpret_cast<GCallback>(handler), context, nullptr, {});
}

/// These give nothing for a field that the image does not have.
std::optional<int> number_field(VipsImage* image, const char* name);
std::string text_field(VipsImage* image, const std::string& name);
std::string_view blob_field(VipsImage* image, const char* name);

/// Fills `pixels` from that part of the image. False if libvips failed.
bool read_pixels(VipsImage* image, const PixelView& pixels);

}  // namespace millrace::formats::vips
