#include "device/self_test.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <random>
#include <span>

#include "core/error.hpp"
#include "device/deflater.hpp"
#include "device/device.hpp"
#include "device/discovery.hpp"
#include "kernels/embedded.hpp"
#include "plan/codegen/code.hpp"
#include "plan/deflation.hpp"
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

/// Makes a tile as the predictor would leave it, with thirds of small values, noise and long runs.
std::vector<std::byte> test_differences(const TileFormat& format) {
  std::minstd_rand random;  // NOLINT(*-msc*): the test must be repeatable.
  std::vector<std::byte> differences(format.tile_bytes());
  const std::size_t third = differences.size() / 3;
  for (std::size_t index = 0; index < differences.size(); ++index) {
    const bool is_in_run = index > 2 * third && index % 700 > 0;
    differences[index] =
        static_cast<std::byte>(is_in_run ? 0 : random() % (index < third ? 9 : 256));
  }
  return differences;
}

bool unpacks_to(std::span<const std::byte> packed, const std::vector<std::byte>& expected) {
  try {
    const PackedTile tile = read_index(packed, 1).front();
    std::vector<std::byte> inflated(expected.size());
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!inflater) {
      throw std::bad_alloc();
    }
    return !tile.for_host && tile.offset + tile.bytes <= std::ssize(packed) &&
           libdeflate_zlib_decompress(inflater.get(), packed.data() + tile.offset, tile.bytes,
                                      inflated.data(), inflated.size(),
                                      nullptr) == LIBDEFLATE_SUCCESS &&
           inflated == expected;
  } catch (const Error&) {
    return false;
  }
}

bool passes_deflate(Device& device) {
  const TileFormat format{.tile = {256, 272}};
  const std::vector<std::byte> differences = test_differences(format);
  std::vector<std::byte> samples = differences;
  for (std::int64_t index = 0; index < std::ssize(samples); ++index) {
    if (index % format.tile.width > 0) {
      samples[index] = static_cast<std::byte>(std::to_integer<int>(samples[index]) +
                                              std::to_integer<int>(samples[index - 1]));
    }
  }

  constexpr memory::Bytes budget{mib, mib};
  memory::Governor governor;
  memory::Ledger ledger;
  const memory::Grant grant(governor, budget, budget, ledger, {});
  Allocator allocator(device.context(), device.buffer_pool(), grant);
  const cl::CommandQueue& queue = allocator.compute_queue();
  Deflater deflater(allocator, device.compile(codegen::generate_deflate(format, false)), format,
                    format.tile);
  std::vector<std::byte> packed(plan::deflate_buffers(format, format.tile).packed_bytes);
  const std::vector<Buffer> buffers =
      allocator.on_device({std::ssize(samples), std::ssize(packed)}, "self-test");
  queue.enqueueWriteBuffer(buffers[0].memory, CL_TRUE, 0, samples.size(), samples.data());
  deflater.enqueue(buffers[0], format.tile, buffers[1]);
  queue.enqueueReadBuffer(buffers[1].memory, CL_TRUE, 0, packed.size(), packed.data());
  return unpacks_to(packed, differences);
}

/// Runs `test`, unless its result is known. Change `name` whenever the test changes, so that cached
/// successes of the old test do not count.
bool passes(const Info& info, std::string_view name, bool (*test)(Device&)) {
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

bool deflates_correctly(const Info& info) {
  return passes(info, "deflate 1", passes_deflate);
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
