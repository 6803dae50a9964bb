#include <glib.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/real_files.hpp"

namespace millrace::test {
namespace {

template <typename Float>
void zero_each_nan(std::vector<std::byte>& bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Float)) {
    Float value = 0;
    std::memcpy(&value, &bytes[at], sizeof(Float));
    if (std::isnan(value)) {
      std::memset(&bytes[at], 0, sizeof(Float));
    }
  }
}

std::string sha256_of(Picture picture) {
  if (picture.info.type == SampleType::float32) {
    zero_each_nan<float>(picture.bytes);
  } else if (picture.info.type == SampleType::float64) {
    zero_each_nan<double>(picture.bytes);
  }
  const std::unique_ptr<char, void (*)(void*)> digest(
      g_compute_checksum_for_data(G_CHECKSUM_SHA256,
                                  reinterpret_cast<const guchar*>(picture.bytes.data()),
                                  picture.bytes.size()),
      g_free);
  return digest.get();
}

/// `expected` lists each band's mean over the top left quarter of an 8-bit image.
void check_means(const Picture& picture, const std::string& expected) {
  const Size quarter{divide_up(picture.info.size.width, 2), divide_up(picture.info.size.height, 2)};
  std::istringstream means(expected);
  std::string mean;
  for (int band = 0; std::getline(means, mean, ','); ++band) {
    double sum = 0;
    for (std::int64_t y = 0; y < quarter.height; ++y) {
      const std::byte* row = picture.view().row(y);
      for (std::int64_t x = 0; x < quarter.width; ++x) {
        sum += std::to_integer<int>(row[x * picture.info.bands + band]);
      }
    }
    CHECK(sum / static_cast<double>(quarter.area()) == Approx(std::stod(mean)).margin(1));
  }
}

}  // namespace

TEST_CASE("each file of expected.tsv gives its pixels", "[real-files]") {
  const auto folder = real_files_or_skip();
  if (!folder) {
    return;
  }
  std::ifstream rows(*folder / "expected.tsv");
  std::string line;
  REQUIRE(std::getline(rows, line));
  while (std::getline(rows, line)) {
    std::string name;
    Size size;
    int bands = 0;
    std::string type;
    std::string method;
    std::string expected;
    std::istringstream(line) >> name >> size.width >> size.height >> bands >> type >> method >>
        expected;
    CAPTURE(name);
    const Picture picture = read_picture(*folder / name);
    REQUIRE(picture.info.size == size);
    REQUIRE(picture.info.bands == bands);
    REQUIRE(traits(picture.info.type).name == type);
    if (method == "means") {
      check_means(picture, expected);
    } else {
      CHECK(sha256_of(picture) == expected);
    }
  }
}

}  // namespace millrace::test
