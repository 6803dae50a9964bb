#include <fmt/core.h>
#include <glib.h>

#include <catch2/catch.hpp>
#include <set>

#include "tests/deflate/contents.hpp"
#include "tests/deflate/rig.hpp"

namespace millrace::test {

TEST_CASE("a table of sizes for the images in MILLRACE_DEFLATE_FOLDER", "[.table]") {
  const char* folder = g_getenv("MILLRACE_DEFLATE_FOLDER");
  REQUIRE(folder != nullptr);
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  fmt::print("{:36} {:>10} {:>7} {:>7}  tiles for the host\n", "", "host", "device", "auto");
  for (const std::filesystem::path& path : paths) {
    const Picture picture = read_picture(path);
    const Size covering{round_up(picture.info.size.width, 16),
                        round_up(picture.info.size.height, 16)};
    const EncodedSizes sizes = encoded_sizes(picture, smaller(covering, {512, 512}));
    fmt::print("{:36} {:10} {:7.3f} {:7.3f}  {} of {}\n", path.filename().string(), sizes.host,
               sizes.of_host(sizes.device), sizes.of_host(sizes.automatic), sizes.tiles_for_host,
               sizes.tiles);
  }
}

}  // namespace millrace::test
