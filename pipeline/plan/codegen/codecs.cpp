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

/// A codec is several programs, since they can then be compiled side by side.
class CodecCode {
 public:
  /// Every program starts with `constants` and `shared_files`.
  CodecCode(Constants constants, Names shared_files)
      : preamble_(fmt::format("#define MOST_ITEMS {}\n", plan::most_codec_items)) {
    for (const auto& [name, value] : constants) {
      preamble_ += fmt::format("#define {} {}\n", name, value);
    }
    preamble_ += text_of({"work_group"}) + text_of(shared_files);
  }

  /// Adds a program. Each of `kernel_files` has a kernel of its own name.
  CodecCode& add(Names helper_files, Names kernel_files) {
    for (const char* name : kernel_files) {
      code_.kernels.push_back({code_.programs.size(), name});
    }
    code_.programs.push_back({preamble_ + text_of(helper_files) + text_of(kernel_files)});
    return *this;
  }

  Code take() { return std::move(code_); }

 private:
  static std::string text_of(Names files) {
    std::string text;
    for (const char* file : files) {
      text += kernels::embedded_source(file);
    }
    return text;
  }

  std::string preamble_;
  Code code_;
};

}  // namespace

Code generate_encoder(const TileFormat& format, bool sift) {
  if (format.jpeg) {
    return CodecCode({{"BLOCK_RECORD_BYTES", plan::jpeg_block_record_bytes},
                      {"TILE_RECORD_BYTES", plan::jpeg_tile_record_bytes}},
                     {"jpeg_common", "jpeg_tiles"})
        .add({"jpeg_dct"}, {"jpeg_forward"})
        .add({"packed_tiles", "huffman_lengths"}, {"jpeg_code", "jpeg_pack"})
        .take();
  }
  CodecCode code({{"BLOCK_BYTES", plan::deflate_block_bytes},
                  {"RECORD_BYTES", plan::deflate_record_bytes},
                  {"FLOAT_PREDICTOR", traits(format.type).is_float ? 1 : 0},
                  {"GZIP", format.is_gzip ? 1 : 0}},
                 {"deflate_common", "deflate_coder", "deflate_tokens"});
  code.add({"deflate_predict", "deflate_crc", "huffman_lengths"}, {"deflate_survey"})
      .add({"packed_tiles"}, {"deflate_place"})
      .add({"deflate_huffman"}, {"deflate_write"});
  return (sift ? code.add({"deflate_matches"}, {"deflate_sift"}) : code).take();
}

Code generate_decoder(StreamFormat::Codec codec) {
  CodecCode code({{"ITEM_ROWS", plan::codec_item_rows},
                  {"SLICE_BYTES", plan::jpeg_slice_bytes},
                  {"SECTION_SLICES", plan::jpeg_section_slices},
                  {"SECTION_RECORD_BYTES", plan::jpeg_section_record_bytes}},
                 {"decode_common"});
  switch (codec) {
    case StreamFormat::Codec::deflate:
      return code.add({"inflate_codes"}, {"inflate_symbols"})
          .add({}, {"inflate_matches"})
          .add({}, {"unpredict", "gather_blocks"})
          .take();
    case StreamFormat::Codec::lzw:
      return code.add({}, {"lzw_phrases"}).add({}, {"unpredict", "gather_blocks"}).take();
    case StreamFormat::Codec::jpeg:
      break;
  }
  return code.add({"jpeg_common", "jpeg_reader", "jpeg_sections"}, {"jpeg_synchronise"})
      .add({"jpeg_common", "jpeg_reader", "jpeg_sections", "jpeg_dct"},
           {"jpeg_inverse", "jpeg_pixels", "gather_blocks"})
      .take();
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
