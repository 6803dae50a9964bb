#include "io/vips/library.hpp"

#include <algorithm>
#include <mutex>
#include <string_view>

#include "core/error.hpp"

namespace millrace::io::vips {
namespace {

/// The warnings that ordinary cameras and scanners draw from libjpeg.
bool is_harmless(std::string_view line) {
  const auto says = [&](std::string_view words) { return line.find(words) != std::string::npos; };
  // Stray bytes before a restart marker, 0xd0 to 0xd7, are left from a misread interval.
  const bool at_restart = says("marker 0xd") && line.back() <= '7';
  return says("Invalid SOS parameters") || says("unknown JFIF revision") ||
         (says("extraneous bytes before marker") && !at_restart);
}

/// Guards the emptying of libvips' error buffer. An attempt may itself take a complaint.
std::recursive_mutex& complaints_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

}  // namespace

void start_library() {
  static std::once_flag started;
  std::call_once(started, [] {
    const auto ignore = [](const char*, GLogLevelFlags, const char*, void*) {};
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore, nullptr);
    if (vips_init("millrace") != 0) {
      fail(ErrorKind::file, "libvips cannot start: {}", take_complaint().reason);
    }
    // The cache would give a file's old contents.
    vips_cache_set_max(0);
    // The codecs are serial, and more workers would only make the line caches taller.
    vips_concurrency_set(1);
  });
}

Complaint take_complaint() {
  const std::lock_guard lock(complaints_mutex());
  const std::unique_ptr<char, void (*)(void*)> copy(vips_error_buffer_copy(), g_free);
  // The first line is the cause, and the others are what followed from it. But a harmless
  // warning may be left over from an earlier file.
  Complaint complaint{.reason = "libvips gives no reason"};
  for (std::string_view rest = copy.get(); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (!is_harmless(line)) {
      return {.reason = std::string(line)};
    }
    complaint.harmless = true;
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return complaint;
}

std::optional<Complaint> complaint_about(const std::function<bool()>& attempt) {
  const std::lock_guard lock(complaints_mutex());
  vips_error_clear();
  return attempt() ? std::nullopt : std::optional(take_complaint());
}

}  // namespace millrace::io::vips
