#include "device/drivers.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <memory>
#include <system_error>

#include "core/text.hpp"

namespace millrace::device {
namespace {

using LoadedLibrary = std::unique_ptr<void, int (*)(void*)>;

std::filesystem::path path_variable(const char* name, const char* fallback) {
  const char* value = secure_getenv(name);
  return value != nullptr && value[0] != '\0' ? value : fallback;
}

/// As `man libOpenCL` gives them: each .icd file names one.
std::vector<std::filesystem::path> driver_libraries() {
  const std::filesystem::path vendors = path_variable("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
  const std::filesystem::path chosen = path_variable("OCL_ICD_VENDORS", vendors.c_str());
  std::error_code unreadable;
  std::vector<std::filesystem::path> files;
  if (is_directory(chosen, unreadable)) {
    files.assign(std::filesystem::directory_iterator(chosen, unreadable), {});
    std::ranges::sort(files);
  } else if (chosen.extension() == ".icd") {
    files = {exists(vendors / chosen, unreadable) ? vendors / chosen : chosen};
  } else if (chosen != vendors) {
    return {chosen};
  }
  std::vector<std::filesystem::path> libraries;
  for (const std::filesystem::path& file : files) {
    if (std::string line; file.extension() == ".icd" && std::getline(std::ifstream(file), line)) {
      libraries.emplace_back(trimmed(line));
    }
  }
  return libraries;
}

/// A library's real name ends in its version, as libtbb.so.12.8 does.
bool is_newer_than_loaded(const std::filesystem::path& real_path, const char* soname) {
  const LoadedLibrary loaded(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
  link_map* entry = nullptr;
  if (!loaded || dlinfo(loaded.get(), RTLD_DI_LINKMAP, static_cast<void*>(&entry)) != 0) {
    return false;
  }
  std::error_code gone;
  return strverscmp(real_path.filename().c_str(),
                    std::filesystem::canonical(entry->l_name, gone).filename().c_str()) > 0;
}

std::vector<std::filesystem::path> newer_libraries_of(const std::filesystem::path& driver) {
  constexpr const char* tbb_name = "libtbb.so.12";
  constexpr const char* cxx_name = "libstdc++.so.6";
  std::error_code missing;
  const std::filesystem::path tbb = canonical(driver.parent_path() / tbb_name, missing);
  if (!driver.has_parent_path() || missing || !is_newer_than_loaded(tbb, tbb_name)) {
    return {};
  }
  const std::filesystem::path cxx = canonical(tbb.parent_path() / cxx_name, missing);
  if (missing || !is_newer_than_loaded(cxx, cxx_name)) {
    return {tbb};
  }
  return {cxx, tbb};
}

std::vector<std::string> find_driver_failures() {
  std::vector<std::string> failures;
  for (const std::filesystem::path& driver : driver_libraries()) {
    if (const LoadedLibrary loaded(dlopen(driver.c_str(), RTLD_LAZY | RTLD_NODELETE), dlclose);
        !loaded) {
      std::string& failure = failures.emplace_back(
          fmt::format("the OpenCL driver {} cannot be loaded: {}", driver.native(),
                      dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
      std::vector<std::string> needed;
      std::ranges::copy(newer_libraries_of(driver), std::back_inserter(needed));
      if (!needed.empty()) {
        failure += fmt::format("; start the program with LD_PRELOAD={}", fmt::join(needed, ":"));
      }
    }
  }
  return failures;
}

}  // namespace

const std::vector<std::string>& driver_failures() {
  static const std::vector<std::string> failures = find_driver_failures();
  return failures;
}

std::vector<std::filesystem::path> libraries_to_preload() {
  for (const std::filesystem::path& driver : driver_libraries()) {
    if (auto libraries = newer_libraries_of(driver); !libraries.empty()) {
      return libraries;
    }
  }
  return {};
}

}  // namespace millrace::device
