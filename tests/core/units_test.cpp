#include "core/units.hpp"
#include "tests/support/catch.hpp"

namespace millrace {

TEST_CASE("a size is bytes or carries a unit") {
  CHECK(parse_bytes("268222464") == 268222464);
  CHECK(parse_bytes("256MiB") == 256 * mib);
  CHECK(parse_bytes("256 MiB") == 256 * mib);
  CHECK(parse_bytes("256m") == 256 * mib);
  CHECK(parse_bytes("1.5 GB") == 1'500'000'000);
  CHECK(parse_bytes("2T") == 2048 * gib);
  CHECK(parse_bytes("12 B") == 12);
}

TEST_CASE("other text is no size") {
  for (const char* text : {"", "MiB", "-1", "1,5 GB", "12 pages", "1 Mi B", "nan", "inf", "1e30"}) {
    INFO(text);
    CHECK_FALSE(parse_bytes(text));
  }
}

TEST_CASE("a printed size is short, and never reads back as less") {
  CHECK(format_bytes(512) == "512 B");
  CHECK(format_bytes(256 * mib) == "256 MiB");
  CHECK(format_bytes(3 * gib / 2) == "1.5 GiB");
  CHECK(format_bytes(mib + 1) == "1.1 MiB");
  for (std::int64_t bytes = 1; bytes < 4096 * gib; bytes += bytes / 7 + 1) {
    CHECK(parse_bytes(format_bytes(bytes)).value() >= bytes);
  }
}

}  // namespace millrace
