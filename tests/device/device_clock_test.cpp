#include "device/timeline.hpp"
#include "tests/support/catch.hpp"

namespace millrace::device {

TEST_CASE("the device's clock is set by the promptest command, and never runs ahead") {
  const auto host = [](int ns) { return DeviceClock::Time(std::chrono::nanoseconds(ns)); };
  DeviceClock clock;
  clock.saw_queued(host(1000), 5050);
  clock.saw_queued(host(2000), 6010);
  clock.saw_queued(host(3000), 7300);
  clock.saw_ended(host(4000), 7900);
  CHECK(clock.on_host(6010) == host(2000));

  clock.saw_ended(host(5000), 9100);
  CHECK(clock.on_host(9100) == host(5000));
}

}  // namespace millrace::device
