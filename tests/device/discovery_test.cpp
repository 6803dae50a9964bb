#include "device/discovery.hpp"
#include "tests/support/catch.hpp"

namespace millrace::device {

TEST_CASE("the best GPU is chosen wherever it is in the list, and all means the GPUs") {
  using Kind = job::DeviceChoice::Kind;
  std::vector<Info> devices{
      {.index = 0, .name = "PoCL", .type = "cpu", .compute_units = 256, .unified_memory = true},
      {.index = 1, .name = "Built in", .type = "gpu", .compute_units = 96, .unified_memory = true},
      {.index = 2, .name = "Card", .type = "gpu", .compute_units = 20},
      {.index = 3, .name = "Twin", .type = "gpu", .compute_units = 20}};
  const auto chosen = [&](const job::DeviceChoice& choice) {
    return names_of(choose_devices(devices, choice));
  };
  CHECK(chosen({}) == "Card");
  CHECK(chosen({Kind::cpu}) == "PoCL");
  CHECK(chosen({Kind::listed, {1}}) == "Built in");
  CHECK(chosen({Kind::listed, {0, 3}}) == "Twin, PoCL");
  CHECK(chosen({Kind::all}) == "Card, Twin, Built in");

  devices.resize(1);
  CHECK(chosen({}) == "PoCL");
  CHECK(chosen({Kind::all}) == "PoCL");
  CHECK_THROWS_WITH(chosen({Kind::gpu}),
                    "there is no OpenCL device of type gpu; the devices are 0: PoCL (cpu)");
  CHECK_THROWS_WITH(chosen({Kind::listed, {0, 1}}), ContainsSubstring("no OpenCL device 1;"));
}

}  // namespace millrace::device
