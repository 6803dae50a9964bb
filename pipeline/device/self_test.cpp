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
#include <utility>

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

codegen::Code arithmetic_code() {
  const std::string source = fmt::format("#define ITEMS {}\n#define RESULTS {}\n{}", test_items,
                                         results_per_item, kernels::embedded_source("self_test"));
  return {.programs = {{source}}, .kernels = {{0, "self_test"}}};
}

bool passes_arithmetic(Device& device) {
  const auto compiled = device.compile(arithmetic_code());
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

using SelfTest = std::optional<DeviceCodec>;

/// The results of self-tests. A driver is loaded once for the whole process, so they are kept for
/// the process too.
class Results {
 public:
  static Results& of_process() {
    static Results results;
    return results;
  }

  std::optional<bool> find(const Info& info, SelfTest test) {
    const std::string key = key_of(info, test);
    const std::scoped_lock lock(mutex_);
    if (!results_.contains(key) && storage::CacheFolder(folder).find(key)) {
      results_[key] = true;
    }
    return results_.contains(key) ? std::optional(results_[key]) : std::nullopt;
  }

  /// Runs the test on the device that `open` gives, unless its result is known.
  bool find_or_run(const Info& info, SelfTest test, const std::function<Device&()>& open) {
    const std::scoped_lock running(running_);
    if (const std::optional<bool> known = find(info, test)) {
      return *known;
    }
    try {
      const bool has_passed = translate_errors(
          [&] { return test ? passes_codec_test(open(), *test) : passes_arithmetic(open()); });
      const std::scoped_lock lock(mutex_);
      results_[key_of(info, test)] = has_passed;
      if (has_passed) {
        storage::CacheFolder(folder).store(key_of(info, test), "passed");
      }
      return has_passed;
    } catch (const Error&) {
      return true;
    }
  }

 private:
  static constexpr const char* folder = "self-tests-1";

  /// Change a name whenever its test changes, so that cached successes of the old test do not
  /// count.
  static std::string key_of(const Info& info, SelfTest test) {
    constexpr std::array names{"inflate 1", "lzw 1", "jpeg decoder 1", "deflate 2",
                               "jpeg encoder 1"};
    return fmt::format("{}\n{}", info.identity(),
                       test ? names.at(static_cast<std::size_t>(*test)) : "arithmetic 1");
  }

  std::mutex running_;
  std::mutex mutex_;
  std::map<std::string, bool> results_;
};

}  // namespace

bool computes_correctly(const Info& info) {
  std::optional<Device> device;
  return Results::of_process().find_or_run(info, std::nullopt,
                                           [&]() -> Device& { return device.emplace(info); });
}

bool DeferredTests::passes(const Info& info, std::optional<DeviceCodec> codec) {
  const std::optional<bool> known = Results::of_process().find(info, codec);
  if (!known) {
    assumed_.try_emplace(info.index, Assumed{info}).first->second.tests.insert(codec);
  }
  return known.value_or(true);
}

bool DeferredTests::confirm(const std::function<Device&(const Info&)>& open,
                            const std::function<std::vector<codegen::Code>()>& job_code,
                            const std::stop_token& stop) {
  for (const auto& [index, assumed] : std::exchange(assumed_, {})) {
    const auto open_device = [&, &info = assumed.info]() -> Device& { return open(info); };
    try {
      std::vector<codegen::Code> codes =
          open_device().builds_side_by_side() ? job_code() : std::vector<codegen::Code>();
      for (const SelfTest test : assumed.tests) {
        codes.push_back(test ? code_of_test(*test) : arithmetic_code());
      }
      open_device().compile_all(codes, stop);
    } catch (const Error&) {
      fail_if_cancelled(stop);  // The test or the pass that needs the code meets any other error.
    }
    for (const SelfTest test : assumed.tests) {
      if (!Results::of_process().find_or_run(assumed.info, test, open_device)) {
        return false;
      }
    }
  }
  return true;
}

std::string self_test_failure_message(const Info& info) {
  return fmt::format(
      "device {}, {}, is not used: its driver, {} {}, gives wrong results in a self-test",
      info.index, info.name, info.platform, info.driver);
}

Selection select_devices(const job::DeviceChoice& choice,
                         const std::function<bool(const Info&)>& is_sound) {
  using enum job::DeviceChoice::Kind;
  std::vector<Info> candidates = list_devices();
  Selection selection{choose_devices(candidates, choice)};
  for (auto broken = selection.devices.begin();
       (broken = std::ranges::find_if_not(selection.devices, is_sound)) !=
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
