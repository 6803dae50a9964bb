#include "formats/jpeg2000/decoder.hpp"

#include <openjpeg.h>
#include <algorithm>
#include <new>
#include <string>
#include "core/text.hpp"
#include "core/units.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

/// The state behind an OpenJPEG stream that reads from memory.
struct MemoryStream {
  std::string_view bytes;
  std::size_t position = 0;

  static OPJ_SIZE_T on_read(void* data, OPJ_SIZE_T count, void* stream) {
    auto& self = *static_cast<MemoryStream*>(stream);
    if (self.position >= self.bytes.size()) {
      return static_cast<OPJ_SIZE_T>(-1);
    }
    const std::size_t copied = self.bytes.copy(static_cast<char*>(data), count, self.position);
    self.position += copied;
    return copied;
  }

  static OPJ_OFF_T on_skip(OPJ_OFF_T count, void* stream) {
    static_cast<MemoryStream*>(stream)->position += count;
    return count;
  }

  static OPJ_BOOL on_seek(OPJ_OFF_T position, void* stream) {
    static_cast<MemoryStream*>(stream)->position = position;
    return OPJ_TRUE;
  }
};

void keep_first_error(const char* message, void* first_error) {
  std::string& first = *static_cast<std::string*>(first_error);
  if (first.empty()) {
    first = trimmed(message);
  }
}

bool set_decode_area(opj_codec_t* codec, opj_image_t* image, const Rect& area) {
  const auto narrow = [](std::int64_t value) { return static_cast<OPJ_INT32>(value); };
  return opj_set_decode_area(codec, image, narrow(area.x), narrow(area.y), narrow(area.right()),
                             narrow(area.bottom())) != 0;
}

}  // namespace

DecodedExcerpt decode_excerpt(const storage::File& file, const Excerpt& excerpt,
                              std::span<const Component> components, int threads) {
  std::string first_error;
  MemoryStream source{excerpt.codestream};
  const std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream(
      opj_stream_create(4 * kib, OPJ_TRUE), opj_stream_destroy);
  const std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec(
      opj_create_decompress(OPJ_CODEC_J2K), opj_destroy_codec);
  if (!codec || !stream) {
    throw std::bad_alloc();
  }
  opj_set_error_handler(codec.get(), keep_first_error, &first_error);
  opj_stream_set_user_data(stream.get(), &source, nullptr);
  opj_stream_set_user_data_length(stream.get(), source.bytes.size());
  opj_stream_set_read_function(stream.get(), MemoryStream::on_read);
  opj_stream_set_skip_function(stream.get(), MemoryStream::on_skip);
  opj_stream_set_seek_function(stream.get(), MemoryStream::on_seek);
  const auto check = [&](bool has_succeeded) {
    if (!has_succeeded) {
      fail_damaged(file, first_error.empty() ? "a component does not decode" : first_error);
    }
  };

  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  check(opj_setup_decoder(codec.get(), &parameters) != 0);
  // This overrides OPJ_NUM_THREADS. If threads cannot be started, OpenJPEG works without them.
  opj_codec_set_threads(codec.get(), threads > 1 ? threads : 0);
  opj_image_t* image = nullptr;
  const bool has_header = opj_read_header(stream.get(), codec.get(), &image) != 0;
  DecodedExcerpt decoded{.owner = std::shared_ptr<opj_image_t>(image, opj_image_destroy)};
  check(has_header && set_decode_area(codec.get(), image, excerpt.area) &&
        opj_decode(codec.get(), stream.get(), image) != 0 && image->numcomps == components.size());

  for (std::size_t index = 0; index < components.size(); ++index) {
    const opj_image_comp_t& result = image->comps[index];
    const Rect rect = samples_in(excerpt.area, components[index].spacing);
    check(rect.empty() || (result.data != nullptr && rect.size() == Size{result.w, result.h}));
    decoded.components.push_back({rect, result.data});
  }
  return decoded;
}

}  // namespace millrace::formats::jpeg2000
