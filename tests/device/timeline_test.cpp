#include "device/timeline.hpp"
#include "tests/support/catch.hpp"

namespace millrace::device {

TEST_CASE("the timeline sums when lanes are busy, alone and together") {
  using enum Lane;
  constexpr std::uint64_t s = 1'000'000'000;
  Timeline timeline;
  timeline.add({{upload, 10 * s, 12 * s}, {compute, 12 * s, 15 * s}, {download, 15 * s, 19 * s}});
  timeline.add({{upload, 12 * s, 14 * s},
                {compute, 15 * s, 16 * s},
                {compute, 17 * s, 18 * s},
                {download, 19 * s, 20 * s}});
  timeline.add({{upload, 15 * s, 17 * s}, {compute, 30 * s, 31 * s}});

  CHECK(timeline.busy_s({upload}) == Approx(6));
  CHECK(timeline.busy_s({compute}) == Approx(6));
  CHECK(timeline.busy_s({download}) == Approx(5));
  CHECK(timeline.busy_s({upload, compute}) == Approx(3));
  CHECK(timeline.busy_s({compute, download}) == Approx(2));
  CHECK(timeline.busy_s({upload, compute, download}) == Approx(1));
  CHECK(timeline.longest_launch_ms() == Approx(3000));
}

TEST_CASE("the device's clock is set by the promptest command, and never runs ahead") {
  const auto host = [](int ns) { return DeviceClock::Time(std::chrono::nanoseconds(ns)); };
  DeviceClock clock;
  clock.observe_queued(host(1000), 5050);
  clock.observe_queued(host(2000), 6010);
  clock.observe_queued(host(3000), 7300);
  clock.observe_ended(host(4000), 7900);
  CHECK(clock.on_host(6010) == host(2000));

  clock.observe_ended(host(5000), 9100);
  CHECK(clock.on_host(9100) == host(5000));
}

}  // namespace millrace::device
