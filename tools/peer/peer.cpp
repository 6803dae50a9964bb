// The program that tools/bench times Millrace against: each workload as one libvips pipeline,
// written for speed. Where libvips has a quicker 8-bit path, it takes it.

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <vips/vips8>

#include "operations.hpp"

namespace {

using peer::blur;
using vips::VImage;

constexpr auto usage = R"(usage:
  millrace-peer version
  millrace-peer time STAGE PROFILE RUNS INPUT OUTPUT
  millrace-peer convert INPUT OUTPUT[OPTIONS]
  millrace-peer photos|recode OUTPUT_FOLDER JPEG...
  millrace-peer enhance|widen|shrink|flatten|denoise INPUT OUTPUT)";

VImage enhance(const VImage& image) {
  const VImage median = image.median(3);
  const VImage sharp = median + (median - blur(median, 3)) * 0.8;
  return sharp.cast(VIPS_FORMAT_UCHAR).gamma(VImage::option()->set("exponent", 1.1));
}

VImage widen(const VImage& image) {
  return image.colourspace(VIPS_INTERPRETATION_scRGB);
}

VImage shrink(const VImage& image) {
  return peer::sharpen(image.crop(100, 100, image.width() - 200, image.height() - 200)
                           .resize(0.9, VImage::option()->set("kernel", VIPS_KERNEL_LINEAR)));
}

VImage flatten(const VImage& image) {
  // input / (background + 1) * 200, with the constants folded into one step.
  return (image / blur(image, 25).linear(1. / 200, 1. / 200)).cast(VIPS_FORMAT_UCHAR);
}

VImage denoise(const VImage& image) {
  return image.median(9);
}

void save(const VImage& image, const std::string& path, bool deflate) {
  const auto compression =
      deflate ? VIPS_FOREIGN_TIFF_COMPRESSION_DEFLATE : VIPS_FOREIGN_TIFF_COMPRESSION_NONE;
  image.tiffsave(path.c_str(), VImage::option()
                                   ->set("tile", true)
                                   ->set("tile_width", 512)
                                   ->set("tile_height", 512)
                                   ->set("bigtiff", true)
                                   ->set("compression", compression)
                                   ->set("predictor", VIPS_FOREIGN_TIFF_PREDICTOR_HORIZONTAL));
}

/// Keeps to one core, since the bench starts a process on each.
void convert_photos(const std::filesystem::path& folder, std::span<const std::string> paths,
                    bool enhances) {
  vips_concurrency_set(1);
  vips_cache_set_max(0);
  std::filesystem::create_directories(folder);
  for (const std::filesystem::path path : paths) {
    const VImage input =
        VImage::jpegload(path.c_str(), VImage::option()->set("access", VIPS_ACCESS_SEQUENTIAL));
    (enhances ? enhance(input) : input)
        .jpegsave((folder / path.filename()).c_str(), VImage::option()->set("Q", 90));
  }
}

/// Prints the seconds of each run, from memory to memory.
void time_operation(const std::function<VImage(const VImage&)>& operation, int runs,
                    const std::string& input, const std::string& output) {
  vips_cache_set_max(0);
  const VImage image = VImage::tiffload(input.c_str()).copy_memory();
  VImage result;
  for (int run = 0; run < runs; ++run) {
    result = VImage();
    const auto start = std::chrono::steady_clock::now();
    result = operation(image).copy_memory();
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
              << '\n';
  }
  // As plain numbers, which a TIFF of Lab or scRGB would not be.
  save(result.copy(VImage::option()->set("interpretation", VIPS_INTERPRETATION_MULTIBAND)), output,
       false);
}

void run(const std::vector<std::string>& words) {
  const std::map<std::string, VImage (*)(const VImage&)> workloads{{"enhance", enhance},
                                                                   {"widen", widen},
                                                                   {"shrink", shrink},
                                                                   {"flatten", flatten},
                                                                   {"denoise", denoise}};
  if (words.size() == 1 && words[0] == "version") {
    std::cout << "libvips " << vips_version_string() << '\n';
  } else if (words.size() == 6 && words[0] == "time") {
    time_operation(peer::operations(words[2]).at(words[1]), std::stoi(words[3]), words[4],
                   words[5]);
  } else if (words.size() >= 3 && (words[0] == "photos" || words[0] == "recode")) {
    convert_photos(words[1], std::span(words).subspan(2), words[0] == "photos");
  } else if (words.size() == 3 && words[0] == "convert") {
    VImage::new_from_file(words[1].c_str(), VImage::option()->set("access", VIPS_ACCESS_SEQUENTIAL))
        .write_to_file(words[2].c_str());
  } else if (words.size() == 3 && workloads.contains(words[0])) {
    const VImage input =
        VImage::tiffload(words[1].c_str(), VImage::option()->set("access", VIPS_ACCESS_SEQUENTIAL));
    save(workloads.at(words[0])(input), words[2], words[0] == "enhance");
  } else {
    throw std::invalid_argument(usage);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (VIPS_INIT(argv[0]) != 0) {
      throw vips::VError();
    }
    run({argv + 1, argv + argc});
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
