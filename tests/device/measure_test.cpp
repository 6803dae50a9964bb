#include "device/measure.hpp"

#include <vector>

#include "core/units.hpp"
#include "tests/support/catch.hpp"

namespace millrace::device {
namespace {

constexpr Rates card_rates{.pinned_both = 25e9, .kernel = 500e9};
constexpr BufferProbe on_card{.bytes = gib, .bytes_per_s = 480e9};
constexpr BufferProbe on_host{.bytes = gib, .bytes_per_s = 20e9};
constexpr BufferProbe evicting{.bytes = gib, .bytes_per_s = 480e9, .host_lost_bytes = gib - mib};

std::optional<std::int64_t> before_spill(const std::vector<BufferProbe>& probes,
                                         const Rates& rates = card_rates) {
  return bytes_before_spill(probes, rates);
}

}  // namespace

TEST_CASE("a card is measured up to its own size, and shared memory well short of its end") {
  CHECK(safe_bound_bytes({.memory_bytes = 80 * gib}, 4 * gib) == 80 * gib);
  const Info shared{.memory_bytes = 16 * gib, .unified_memory = true};
  CHECK(safe_bound_bytes(shared, gib) == 256 * mib);
  CHECK(safe_bound_bytes(shared, 512 * gib) == 2 * gib);
  CHECK(safe_bound_bytes({.type = "cpu", .memory_bytes = gib}, 512 * gib) == gib);
}

TEST_CASE("buffers as slow as the bus have spilled") {
  CHECK(before_spill({on_card, on_card, on_host, on_host, on_host}) == 2 * gib);
  CHECK(before_spill({on_card, on_host, on_card, on_host, on_host, on_host}) == 3 * gib);
}

TEST_CASE("fast buffers that cost the host as much memory have driven others out") {
  CHECK(before_spill({on_card, evicting, evicting, evicting}) == gib);
  CHECK(before_spill({evicting, evicting, evicting}) == 0);
}

TEST_CASE("a passing disturbance is no spill") {
  CHECK_FALSE(before_spill({}));
  CHECK_FALSE(before_spill({on_card, on_host, on_host}));
  CHECK_FALSE(before_spill({on_host, evicting, on_card, on_host, evicting, on_card}));
}

TEST_CASE("slowness that the bus does not explain is no spill") {
  const BufferProbe small{.bytes = 16 * mib, .bytes_per_s = 100e9};
  CHECK_FALSE(before_spill({on_card, small, small, small}));
  CHECK_FALSE(before_spill({on_host, on_host, on_host}, {.pinned_both = 25e9, .kernel = 22e9}));
}

}  // namespace millrace::device
