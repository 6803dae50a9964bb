#include "device/self_test.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <mutex>
#include <span>

#include "core/error.hpp"
#include "device/codecs/codec_tests.hpp"
#include "device/device.hpp"
#include "device/discovery.hpp"
#include "device/opencl.hpp"
#include "kernels/embedded.hpp"
#include "plan/codegen/code.hpp"
#include "storage/cache_folder.hpp"

namespace millrace::device {
namespace {

constexpr std::uint32_t test_items = 8;
constexpr std::uint32_t results_per_item = 5;
constexpr std::uint32_t test_rounds = 70'000;

/// Computes on the host what the self-test kernel makes of `numbers`, in groups of `group_items`.
std::vector<std::uint32_t> expected_numbers(std::vector<std::uint32_t> numbers,
                                            std::size_t group_items) {
  for (std::size_t item = 0; item < test_items; ++item) {
    const std::span results = std::span(numbers).subspan(item * results_per_item);
    std::uint32_t state = results[0];
    for (std::uint32_t step = 0; step < test_rounds; ++step) {
      state = ((state ^ (state >> 13)) * 1664525U) + step;
    }
    const float quarter = (static_cast<float>(state % 2048) * 0.25F) - 100;
    results[0] = state;
    results[1] =
        static_cast<std::uint32_t>((std::uint64_t{state} * state >> 29) + state / (item + 3));
    results[2] = std::bit_cast<std::uint32_t>(quarter);
    results[3] =
        static_cast<std::uint32_t>(std::nearbyint(std::clamp(quarter, 0.0F, 255.0F))) + 256;
    numbers[((item ^ (group_items - 1)) * results_per_item) + 4] = state;
    numbers.back() += state;
  }
  return numbers;
}

bool passes_arithmetic(Device& device) {
  const std::string source = fmt::format("#define ITEMS {}\n#define RESULTS {}\n{}", test_items,
                                         results_per_item, kernels::embedded_source("self_test"));
  const auto compiled = device.compile({.programs = {{source}}, .kernels = {{0, "self_test"}}});
  const Context& context = device.context();
  Kernel kernel = context.new_kernel(compiled.front(), {test_items, 1});
  const auto group_items = std::bit_floor<std::size_t>(kernel.group.width);

  std::vector<std::uint32_t> numbers((test_items * results_per_item) + 1);
  std::ranges::generate(numbers, [next = 0U]() mutable { return next += 2654435761U; });
  const std::vector<std::uint32_t> expected = expected_numbers(numbers, group_items);
  const std::size_t bytes = std::span(numbers).size_bytes();
  const cl::Buffer buffer(context.handle, CL_MEM_READ_WRITE, bytes);
  const cl::CommandQueue queue = context.new_queue();
  queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, numbers.data());
  kernel.handle.setArg(0, buffer);
  kernel.handle.setArg(1, test_rounds);
  queue.enqueueNDRangeKernel(kernel.handle, cl::NullRange, test_items, group_items);
  queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, numbers.data());
  return numbers == expected;
}

/// Runs `test`, unless its result is known. Change `name` whenever the test changes, so that cached
/// successes of the old test do not count.
bool passes(const Info& info, std::string_view name, const std::function<bool(Device&)>& test) {
  // A driver is loaded once for the whole process, so its results are kept for the process too.
  static std::mutex mutex;
  static std::map<std::string, bool> results;
  const std::string key = fmt::format("{}\n{}", info.identity(), name);
  const std::scoped_lock lock(mutex);
  const auto [result, is_new] = results.try_emplace(key, true);
  const storage::CacheFolder cache("self-tests-1");
  if (!is_new || cache.find(key)) {
    return result->second;
  }
  try {
    Device device(info);
    result->second = translate_errors([&] { return test(device); });
    if (result->second) {
      cache.store(key, "passed");
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::file) {
      results.erase(result);
    }
    return true;
  }
  return result->second;
}

}  // namespace

bool computes_correctly(const Info& info) {
  return passes(info, "arithmetic 1", passes_arithmetic);
}

bool has_working_codec(const Info& info, DeviceCodec codec) {
  constexpr std::array names{"inflate 1", "lzw 1", "jpeg decoder 1", "deflate 1", "jpeg encoder 1"};
  return passes(info, names.at(static_cast<std::size_t>(codec)),
                [codec](Device& device) { return passes_codec_test(device, codec); });
}

std::string self_test_failure_message(const Info& info) {
  return fmt::format(
      "device {}, {}, is not used: its driver, {} {}, gives wrong results in a self-test",
      info.index, info.name, info.platform, info.driver);
}

Selection select_devices(const job::DeviceChoice& choice) {
  using enum job::DeviceChoice::Kind;
  std::vector<Info> candidates = list_devices();
  Selection selection{choose_devices(candidates, choice)};
  for (auto broken = selection.devices.begin();
       (broken = std::ranges::find_if_not(selection.devices, computes_correctly)) !=
       selection.devices.end();) {
    selection.warnings.push_back(self_test_failure_message(*broken));
    std::erase_if(candidates, [&](const Info& info) { return info.index == broken->index; });
    const bool needs_type = choice.kind == gpu || choice.kind == cpu;
    if (choice.kind == listed || candidates.empty() ||
        (needs_type && std::ranges::count(candidates, broken->type, &Info::type) == 0)) {
      fail(ErrorKind::device, "{}; update the driver, or choose another device",
           selection.warnings.back());
    }
    selection.devices = choose_devices(candidates, choice);
  }
  if ((choice.kind == automatic || choice.kind == all) && selection.devices.front().type != "gpu") {
    std::ranges::copy(driver_failures(), std::back_inserter(selection.warnings));
  }
  return selection;
}

}  // namespace millrace::device
