#include "device/discovery.hpp"
#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <sstream>
#include <system_error>
#include <tuple>
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "device/opencl.hpp"

namespace millrace::device {
namespace {

using LoadedLibrary = std::unique_ptr<void, int (*)(void*)>;

std::filesystem::path path_variable(const char* name, const char* fallback) {
  const char* value = secure_getenv(name);
  return value != nullptr && value[0] != '\0' ? value : fallback;
}

/// Finds the drivers' libraries by the rules in `man libOpenCL`. Each .icd file names one library.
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

/// Compares the versions at the end of the resolved file names, as in libtbb.so.12.8.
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

/// The drivers that no .icd file names, which ocl-icd therefore overlooks. OCL_ICD_FILENAMES lists
/// some for Khronos' loader, and NVIDIA's container runtime supplies its driver without the file.
std::vector<std::string> unregistered_drivers() {
  std::vector<std::string> names;
  std::istringstream listed(path_variable("OCL_ICD_FILENAMES", ""));
  for (std::string name; std::getline(listed, name, ':');) {
    names.push_back(name);
  }
  std::erase(names, "");
  if (names.empty() && path_variable("OCL_ICD_VENDORS", "").empty()) {
    names.emplace_back("libnvidia-opencl.so.1");
  }
  return names;
}

/// Asks each driver for its platforms, as a loader would (cl_khr_icd). Every OpenCL object points
/// to its own driver's functions, so the loader can then dispatch calls on them.
std::vector<cl_platform_id> platforms_of(const std::vector<std::string>& drivers) {
  using FindFunction = void* (*)(const char*);
  using ListPlatforms = cl_int (*)(cl_uint, cl_platform_id*, cl_uint*);
  std::vector<cl_platform_id> platforms;
  for (const std::string& name : drivers) {
    const LoadedLibrary driver(dlopen(name.c_str(), RTLD_LAZY | RTLD_NODELETE), dlclose);
    const auto find = reinterpret_cast<FindFunction>(
        driver ? dlsym(driver.get(), "clGetExtensionFunctionAddress") : nullptr);
    const auto list =
        reinterpret_cast<ListPlatforms>(find != nullptr ? find("clIcdGetPlatformIDsKHR") : nullptr);
    if (cl_uint count = 0; list != nullptr && list(0, nullptr, &count) == CL_SUCCESS && count > 0) {
      platforms.resize(platforms.size() + count);
      list(count, &platforms[platforms.size() - count], nullptr);
    }
  }
  return platforms;
}

std::vector<cl::Platform> loaders_platforms() {
  // Khronos' loader splits OCL_ICD_FILENAMES in the environment itself, so a child process would
  // find only the first driver. The variable is therefore put back.
  char* variable = secure_getenv("OCL_ICD_FILENAMES");
  const std::string listed = variable != nullptr ? variable : "";
  std::vector<cl::Platform> platforms;
  if (cl_uint count = 0; clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0) {
    cl::Platform::get(&platforms);
  }
  if (variable != nullptr && listed != variable) {
    std::ranges::copy(listed, variable);
  }
  return platforms;
}

std::vector<cl::Device> ask_for_devices() {
  std::vector<cl::Platform> platforms = loaders_platforms();
  static const std::vector<cl_platform_id> unregistered = platforms_of(unregistered_drivers());
  for (cl_platform_id id : unregistered) {
    if (std::ranges::count(platforms, id, [](const cl::Platform& each) { return each(); }) == 0) {
      platforms.emplace_back(id);
    }
  }
  std::vector<cl::Device> devices;
  for (const cl::Platform& platform : platforms) {
    // A platform with no hardware or a broken driver must not hide the others.
    if (cl_uint count = 0;
        clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, nullptr, &count) == CL_SUCCESS &&
        count > 0) {
      std::vector<cl::Device> more;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &more);
      devices.insert(devices.end(), more.begin(), more.end());
    }
  }
  return devices;
}

std::string type_name(cl_device_type type) {
  // A simulator claims every type, and runs on the CPU.
  if ((type & CL_DEVICE_TYPE_CPU) != 0) {
    return "cpu";
  }
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? "gpu" : "other";
}

Info describe_device(const cl::Device& device, int index) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  return {
      .index = index,
      .name = device.getInfo<CL_DEVICE_NAME>(),
      .type = type_name(device.getInfo<CL_DEVICE_TYPE>()),
      .platform = platform.getInfo<CL_PLATFORM_NAME>(),
      .driver = device.getInfo<CL_DRIVER_VERSION>(),
      .memory_bytes = static_cast<std::int64_t>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()),
      .max_alloc_bytes = static_cast<std::int64_t>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
      .local_bytes = static_cast<std::int64_t>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
      .constant_bytes =
          static_cast<std::int64_t>(device.getInfo<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>()),
      .max_work_group = static_cast<std::int64_t>(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>()),
      .compute_units = static_cast<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()),
      .has_float64 = device.getInfo<CL_DEVICE_DOUBLE_FP_CONFIG>() != 0,
      .unified_memory = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() != 0,
  };
}

std::string driver_failure_clauses() {
  std::string clauses;
  for (const std::string& failure : driver_failures()) {
    clauses += "; " + failure;
  }
  return clauses;
}

[[noreturn]] void fail_to_find(const std::string& wanted, const std::vector<Info>& devices) {
  std::string listing;
  for (const Info& device : devices) {
    listing += fmt::format("{}{}: {} ({})", listing.empty() ? "" : ", ", device.index, device.name,
                           device.type);
  }
  fail(ErrorKind::device, "there is no OpenCL device {}; the devices are {}{}", wanted, listing,
       driver_failure_clauses());
}

void keep_type(std::vector<Info>& devices, const std::string& type) {
  if (std::ranges::count(devices, type, &Info::type) == 0) {
    fail_to_find("of type " + type, devices);
  }
  std::erase_if(devices, [&](const Info& device) { return device.type != type; });
}

void keep_listed(std::vector<Info>& devices, const std::vector<int>& indices) {
  for (const int index : indices) {
    if (std::ranges::count(devices, index, &Info::index) == 0) {
      fail_to_find(std::to_string(index), devices);
    }
  }
  std::erase_if(devices,
                [&](const Info& device) { return std::ranges::count(indices, device.index) == 0; });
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

std::vector<cl::Device> all_devices() {
  // The first call starts the drivers. PoCL would tell other threads meanwhile that it has no
  // devices.
  static std::once_flag started;
  std::call_once(started, [] { start_with_stable_environment([] { ask_for_devices(); }); });
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return ask_for_devices();
}

std::vector<Info> list_devices() {
  std::vector<Info> devices;
  translate_errors([&] {
    for (const cl::Device& device : all_devices()) {
      devices.push_back(describe_device(device, static_cast<int>(devices.size())));
    }
  });
  if (devices.empty()) {
    fail(ErrorKind::device,
         "there is no OpenCL device; install your GPU's OpenCL driver, or use the CPU with 'apt "
         "install pocl-opencl-icd'{}",
         driver_failure_clauses());
  }
  return devices;
}

std::vector<Info> choose_devices(std::vector<Info> devices, const job::DeviceChoice& choice) {
  using enum job::DeviceChoice::Kind;
  if (choice.kind == listed) {
    keep_listed(devices, choice.indices);
  } else if (choice.kind == gpu || choice.kind == cpu) {
    keep_type(devices, choice.kind == gpu ? "gpu" : "cpu");
  }
  std::ranges::sort(devices, std::greater(), [](const Info& device) {
    return std::tuple(device.type == "gpu", device.type == "cpu", !device.unified_memory,
                      device.compute_units, -device.index);
  });
  if (choice.kind == all) {
    keep_type(devices, std::string(devices.front().type));
  } else if (choice.kind != listed) {
    devices.resize(1);
  }
  return devices;
}

std::string names_of(const std::vector<Info>& devices) {
  std::string names;
  for (const Info& device : devices) {
    names += (names.empty() ? "" : ", ") + device.name;
  }
  return names;
}

}  // namespace millrace::device
