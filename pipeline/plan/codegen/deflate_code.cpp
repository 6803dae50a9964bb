#include "plan/codegen/deflate_code.hpp"

#include <fmt/format.h>

#include "kernels/embedded.hpp"
#include "plan/deflation.hpp"

namespace millrace::codegen {

Code generate_deflate(const TileFormat& format, bool sift) {
  std::string source = fmt::format(
      "#define BLOCK_BYTES {}\n#define RECORD_BYTES {}\n#define MOST_ITEMS {}\n"
      "#define FLOAT_PREDICTOR {:d}\n",
      plan::deflate_block_bytes, plan::deflate_record_bytes, plan::most_deflate_items,
      traits(format.type).is_float);
  for (const char* part : {"common", "predict", "coder", "tokens", "huffman", "survey", "matches",
                           "sift", "place", "write"}) {
    source += kernels::embedded_source(fmt::format("deflate_{}", part));
  }

  Code code{.programs = {{source}}};
  code.kernels.push_back({0, "deflate_survey"});
  if (sift) {
    code.kernels.push_back({0, "deflate_sift"});
  }
  code.kernels.push_back({0, "deflate_place"});
  code.kernels.push_back({0, "deflate_write"});
  return code;
}

}  // namespace millrace::codegen
