#pragma once

#include <vips/vips.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace millrace::io::vips {

/// libvips' own limit.
constexpr std::int64_t largest_side_px = 9'999'999;

/// Starts libvips, the first time: with no cache, no warnings and one worker for each image.
void start_library();

struct Complaint {
  std::string reason;
  bool harmless = false;  ///< It was only a warning from libjpeg that touches no pixel.
};

/// What libvips last complained of. It has one buffer for the whole process, so files that fail
/// at the same moment may be given each other's reasons.
Complaint take_complaint();

/// Runs `attempt`, which is false if libvips failed, and gives its complaint: no older one is
/// mixed in, and no other thread can take it first. Only one attempt runs at a time.
std::optional<Complaint> complaint_about(const std::function<bool()>& attempt);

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

}  // namespace millrace::io::vips
