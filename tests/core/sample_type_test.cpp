#include "core/sample_type.hpp"

#include <cmath>

#include "tests/support/catch.hpp"

namespace millrace {

TEST_CASE("each type finds its own traits") {
  for (const SampleTraits& sample : sample_types()) {
    CHECK(traits(sample.type).name == sample.name);
  }
  CHECK(traits(SampleType::int16).lowest == -32768);
  CHECK(traits(SampleType::float64).bytes == 8);
}

TEST_CASE("white is an integer type's largest value, and 1 for a float") {
  CHECK(default_white(SampleType::int8) == 127);
  CHECK(default_white(SampleType::uint32) == 4294967295.0);
  CHECK(default_white(SampleType::float32) == 1);
}

TEST_CASE("an integer type holds whole numbers in its range") {
  CHECK(can_hold(SampleType::uint8, 255));
  for (const double value : {256.0, -1.0, 0.5, std::nan("")}) {
    CHECK_FALSE(can_hold(SampleType::uint8, value));
  }
}

TEST_CASE("a float type holds whatever rounds to one of its values") {
  CHECK(can_hold(SampleType::float32, std::nan("")));
  CHECK(can_hold(SampleType::float32, -3.4028235e38));
  CHECK_FALSE(can_hold(SampleType::float32, 1e39));
  CHECK(can_hold(SampleType::float64, 1e39));
}

TEST_CASE("a literal has the same text with every release of fmt") {
  CHECK(literal(0.0, SampleType::float32) == "0.0f");
  CHECK(literal(-0.0, SampleType::float64) == "-0.0");
  CHECK(literal(0.75, SampleType::float32) == "0x1.8p-1f");
}

}  // namespace millrace
