#include "plan/codegen/codecs.hpp"

#include <fmt/format.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "kernels/embedded.hpp"
#include "plan/decoding.hpp"
#include "plan/encoding.hpp"

namespace millrace::codegen {
namespace {

using Constants = std::initializer_list<std::pair<const char*, std::int64_t>>;
using Names = std::initializer_list<const char*>;

void add_program(Code& code, Constants constants, Names files, Names kernel_names) {
  std::string text = fmt::format("#define MOST_ITEMS {}\n", plan::most_codec_items);
  for (const auto& [name, value] : constants) {
    text += fmt::format("#define {} {}\n", name, value);
  }
  text += kernels::embedded_source("work_group");
  for (const char* file : files) {
    text += kernels::embedded_source(file);
  }
  for (const char* name : kernel_names) {
    code.kernels.push_back({code.programs.size(), name});
  }
  code.programs.push_back({text});
}

}  // namespace

Code generate_encoder(const TileFormat& format, bool sift) {
  Code code;
  if (format.jpeg) {
    add_program(code,
                {{"BLOCK_RECORD_BYTES", plan::jpeg_block_record_bytes},
                 {"TILE_RECORD_BYTES", plan::jpeg_tile_record_bytes}},
                {"packed_tiles", "jpeg_common", "jpeg_dct", "jpeg_forward", "huffman_lengths",
                 "jpeg_code", "jpeg_pack"},
                {"jpeg_forward", "jpeg_code", "jpeg_pack"});
    return code;
  }
  add_program(code,
              {{"BLOCK_BYTES", plan::deflate_block_bytes},
               {"RECORD_BYTES", plan::deflate_record_bytes},
               {"FLOAT_PREDICTOR", traits(format.type).is_float ? 1 : 0}},
              {"packed_tiles", "deflate_common", "deflate_predict", "deflate_coder",
               "deflate_tokens", "huffman_lengths", "deflate_huffman", "deflate_survey",
               "deflate_matches", "deflate_sift", "deflate_place", "deflate_write"},
              {"deflate_survey", "deflate_sift", "deflate_place", "deflate_write"});
  std::erase_if(code.kernels,
                [&](const Code::Entry& entry) { return entry.name == "deflate_sift" && !sift; });
  return code;
}

Code generate_decoder(StreamFormat::Codec codec) {
  const Constants constants{{"ITEM_ROWS", plan::codec_item_rows},
                            {"SLICE_BYTES", plan::jpeg_slice_bytes},
                            {"SECTION_SLICES", plan::jpeg_section_slices},
                            {"SECTION_RECORD_BYTES", plan::jpeg_section_record_bytes}};
  Code code;
  switch (codec) {
    case StreamFormat::Codec::deflate:
      add_program(code, constants,
                  {"decode_common", "inflate_codes", "inflate_symbols", "inflate_matches",
                   "unpredict", "gather_blocks"},
                  {"inflate_symbols", "inflate_matches", "unpredict", "gather_blocks"});
      break;
    case StreamFormat::Codec::lzw:
      add_program(code, constants, {"decode_common", "lzw", "unpredict", "gather_blocks"},
                  {"lzw_phrases", "unpredict", "gather_blocks"});
      break;
    case StreamFormat::Codec::jpeg:
      add_program(code, constants,
                  {"decode_common", "jpeg_common", "jpeg_dct", "jpeg_reader", "jpeg_synchronise",
                   "jpeg_inverse", "jpeg_pixels", "gather_blocks"},
                  {"jpeg_synchronise", "jpeg_inverse", "jpeg_pixels", "gather_blocks"});
      break;
  }
  return code;
}

std::vector<Code> generate_pass(const plan::PlannedPass& planned, const plan::KernelStyle& style) {
  const auto& [pass, program, schedule] = planned;
  std::vector<Code> codes{generate(pass, program, schedule.launchings, style)};
  for (const plan::EncodedWrite& write : schedule.encoded) {
    codes.push_back(generate_encoder(write.format, write.sift));
  }
  for (const plan::DecodedRead& read : schedule.decoded) {
    codes.push_back(generate_decoder(read.format.streams.codec));
  }
  return codes;
}

}  // namespace millrace::codegen
