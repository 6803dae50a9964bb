#include "device/catalogue.hpp"

#include <catch2/catch.hpp>

namespace millrace::device {

TEST_CASE("the best GPU is chosen wherever it is in the list") {
  using Kind = job::DeviceChoice::Kind;
  std::vector<Info> devices{
      {.index = 0, .name = "PoCL", .type = "cpu", .compute_units = 256, .unified_memory = true},
      {.index = 1, .name = "Built in", .type = "gpu", .compute_units = 96, .unified_memory = true},
      {.index = 2, .name = "Card", .type = "gpu", .compute_units = 20}};
  CHECK(choose_device(devices, {}).name == "Card");
  CHECK(choose_device(devices, {Kind::cpu}).name == "PoCL");
  CHECK(choose_device(devices, {Kind::index, 1}).name == "Built in");

  devices.resize(1);
  CHECK(choose_device(devices, {}).name == "PoCL");
  CHECK_THROWS_WITH(choose_device(devices, {Kind::gpu}),
                    "there is no OpenCL device of type gpu; the devices are 0: PoCL (cpu)");
}

}  // namespace millrace::device
